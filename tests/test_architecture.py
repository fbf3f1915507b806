import re
import tomllib
from pathlib import Path

from tests.support import CHECKOUT

PACKAGE = CHECKOUT / "observer"
THE_CODE = (CHECKOUT / "docs" / "architecture.md").read_text(encoding="utf-8").partition("## The code")[2]


def test_the_table_is_the_packages_listing_in_the_order_of_its_layers():
    table = re.findall(r"^\| `(.+?)` \|", THE_CODE, re.MULTILINE)
    listing = [f"{path.parent.name}/" for path in PACKAGE.glob("*/__init__.py")]
    listing += [path.name for path in PACKAGE.glob("[!_]*.py")]
    settings = tomllib.loads((CHECKOUT / "pyproject.toml").read_text(encoding="utf-8"))
    layers = settings["tool"]["importlinter"]["contracts"][0]["layers"]

    assert sorted(table) == sorted(listing)
    assert ["__main__", *(Path(entry).stem for entry in table)] == layers


def test_the_paths_that_it_names_exist():
    named = set(re.findall(r"`([\w/]+(?:/|\.py))`", THE_CODE)) - {"observer/"}
    assert named
    assert [name for name in named if not (PACKAGE / name).exists()] == []


def test_commands_and_pages_never_take_the_database_from_the_facade():
    """import-linter sees imports, and not this."""
    sources = [*PACKAGE.glob("cli/**/*.py"), *PACKAGE.glob("daemon/viewer/*.py")]
    assert sources
    assert [path.name for path in sources if re.search(r"memory\.db\b", path.read_text(encoding="utf-8"))] == []
