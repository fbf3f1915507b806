"""What is known of a model without asking anyone: its default name, its price, and whether it is on this machine.

Prices come from the table that litellm ships, which is read as a file because importing litellm takes seconds.
"""

import functools
import importlib.util
import json
import mmap
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

from observer.config import ModelConfig
from observer.records.addresses import is_loopback
from observer.records.codec import Json

DEFAULT_NAMES = {
    "anthropic": "claude-haiku-5-5",
    "vertex": "claude-haiku-5-5",
    "bedrock": "global.anthropic.claude-haiku-5-5",
    "claude-cli": "haiku",
    "litellm": "anthropic/claude-haiku-5-5",
}
_TABLE = "model_prices_and_context_window_backup.json"
_MAX_ENTRY = 20_000  # bytes


@dataclass(frozen=True, slots=True)
class Price:
    """In dollars for one token."""

    input: float
    output: float

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return input_tokens * self.input + output_tokens * self.output


def named(model: ModelConfig) -> ModelConfig:
    return replace(model, name=model.name or DEFAULT_NAMES.get(model.provider, ""))


def price(model: ModelConfig) -> Price | None:
    """None on a subscription, and for a model that is free or unknown."""
    entry = _entry(model)
    found = Price(entry.get("input_cost_per_token") or 0.0, entry.get("output_cost_per_token") or 0.0)
    return found if found.input or found.output else None


def takes_low_effort(model: ModelConfig) -> bool:
    """Models that think by default would otherwise spend most of a reply on it; others refuse the setting."""
    entry = _entry(model)
    return bool(entry.get("supports_low_reasoning_effort", entry.get("supports_output_config")))


def is_local(model: ModelConfig) -> bool:
    """Never true of the `claude` command, whose own settings can send a request elsewhere."""
    try:
        return model.provider != "claude-cli" and is_loopback(urlsplit(model.base_url).hostname or "")
    except ValueError:
        return False


@functools.cache
def _entry(model: ModelConfig) -> Json:
    spec = importlib.util.find_spec("litellm")
    if model.provider in ("none", "claude-cli") or spec is None or spec.origin is None:
        return {}
    name = named(model).name
    try:
        with (
            Path(spec.origin).with_name(_TABLE).open("rb") as file,
            mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ) as table,
        ):
            for key in (name, name.partition("/")[2], name.partition("@")[0]):
                opening = f"{json.dumps(key)}: {{".encode()
                if key and (found := table.find(opening)) >= 0:
                    start = found + len(opening) - 1
                    text = table[start : start + _MAX_ENTRY].decode(errors="replace")
                    return dict(json.JSONDecoder().raw_decode(text)[0])
    except (OSError, ValueError):
        pass  # with no price, calls are capped by number instead
    return {}
