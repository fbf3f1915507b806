"""What is known of a model without asking anyone: its default name, its price, and whether it is on this machine.

Prices come from the table that litellm ships, which is read as a file because importing litellm takes seconds.
"""

import functools
import importlib.util
import mmap
import os
from dataclasses import dataclass, replace
from pathlib import Path
from urllib.parse import urlsplit

import msgspec

from observer.records.addresses import is_loopback
from observer.records.codec import Json
from observer.store.config import ModelConfig

DEFAULT_NAMES = {
    "anthropic": "claude-haiku-5-5",
    "vertex": "claude-haiku-5-5",
    "bedrock": "global.anthropic.claude-haiku-5-5",
    "claude-cli": "haiku",
    "litellm": "anthropic/claude-haiku-5-5",
}
_THROUGH_AN_SDK = ("anthropic", "vertex", "bedrock", "litellm")
_TABLE = "model_prices_and_context_window_backup.json"


@dataclass(frozen=True, slots=True)
class Price:
    """In dollars for one token. False on a subscription, and for a model that is free or unknown."""

    input: float
    output: float

    def __bool__(self) -> bool:
        return bool(self.input or self.output)

    def of(self, input_tokens: int, output_tokens: int) -> float:
        return input_tokens * self.input + output_tokens * self.output


def named(model: ModelConfig) -> ModelConfig:
    return replace(model, name=model.name or DEFAULT_NAMES.get(model.provider, ""))


def price(model: ModelConfig) -> Price:
    listed = entry(model)
    return Price(listed.get("input_cost_per_token") or 0.0, listed.get("output_cost_per_token") or 0.0)


def maker(model: ModelConfig) -> str:
    """Whose API is called, by litellm's name for it."""
    if model.provider != "litellm":
        return "vertex_ai" if model.provider == "vertex" else model.provider
    name = named(model).name
    guess = "anthropic" if name.startswith("claude") else "openai"
    found: str = name.partition("/")[0] if "/" in name else entry(model).get("litellm_provider", guess)
    return next((family for family in ("ollama", "bedrock", "vertex_ai") if found.startswith(family)), found)


def address(model: ModelConfig) -> str:
    """Empty for the provider's own."""
    if maker(model) == "ollama":
        return model.base_url or os.environ.get("OLLAMA_API_BASE") or "http://localhost:11434"
    return model.base_url


def host(model: ModelConfig) -> str:
    try:
        return urlsplit(address(model)).hostname or ""
    except ValueError:
        return ""


def is_on_loopback(model: ModelConfig) -> bool:
    """Never true of an agent's command, whose own settings can send a request elsewhere."""
    return model.provider in _THROUGH_AN_SDK and is_loopback(host(model))


def is_local(model: ModelConfig) -> bool:
    """Whether a request stays on this machine. Ollama passes those for its cloud models on, in any protocol."""
    return is_on_loopback(model) and not model.name.strip().lower().endswith((":cloud", "-cloud"))


@functools.cache
def entry(model: ModelConfig) -> Json:
    """Empty for a model that the table does not list."""
    spec = importlib.util.find_spec("litellm")
    if model.provider not in _THROUGH_AN_SDK or spec is None or spec.origin is None:
        return {}
    try:
        with Path(spec.origin).with_name(_TABLE).open("rb") as file:
            mapped = mmap.mmap(file.fileno(), 0, access=mmap.ACCESS_READ)  # a copy's megabytes would stay in the heap
        table = msgspec.json.decode(mapped, type=dict[str, msgspec.Raw])
    except (OSError, ValueError):
        return {}  # with no price, calls are capped by number instead
    name = named(model).name
    listed = [table[key] for key in (name, name.partition("/")[2], name.partition("@")[0]) if key in table]
    return msgspec.json.decode(listed[0], type=Json) if listed else {}
