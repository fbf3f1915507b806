"""Finds the text of a prompt: the user's replacement if there is one, else the one that observer ships."""

from pathlib import Path

from observer.store.files import read_text
from observer.store.home import Home

_PACKAGE = Path(__file__).parents[2]
# The wheel carries the checkout's prompts/ inside the package.
SHIPPED = _PACKAGE / "prompt_files" if (_PACKAGE / "prompt_files").is_dir() else _PACKAGE.parent / "prompts"


def load_prompt(name: str, home: Home | None = None) -> str:
    """`name` is a file name in prompts/, such as "observe.md"."""
    replaced = home is not None and (home.prompts / name).is_file()
    return read_text((home.prompts if home and replaced else SHIPPED) / name).strip()
