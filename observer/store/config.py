"""`config.toml`. A wrong setting is refused with its file, its line and the likely intended spelling."""

import dataclasses
import os
import re
import tomllib
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from pathlib import Path
from typing import Annotated, Any

import msgspec
from msgspec import Meta

from observer.records.problems import ObserverError, Problem
from observer.store.files import read_text, write_atomically
from observer.store.home import Home

AGENT_COMMANDS = ("claude-code", "codex", "gemini", "copilot", "opencode")
PROVIDERS = ("none", "agent", "anthropic", "vertex", "bedrock", "claude-cli", "litellm")

_KEYS_STAY_OUT = "Keys never go in this file. Remove it, set the provider's variable and run `observer install`."
_HEADER_OR_KEY = re.compile(r"\s*(?:\[+(?P<header>[^\[\]=,]+)\]+\s*(?:#|$)|(?P<key>[^#=\[]+)=)")

Count = Annotated[int, Meta(ge=0)]
Dollars = Annotated[float, Meta(ge=0)]
Port = Annotated[int, Meta(ge=0, le=65535)]
AgentModels = tuple[Annotated[str, Meta(pattern=rf"^(?:{'|'.join(AGENT_COMMANDS)})=\w\S*\Z")], ...]
_WANTED: dict[Any, str] = {
    bool: "true or false, without quotes",
    str: "text in quotes",
    Count: "a whole number from 0 up, without quotes",
    Dollars: "a number from 0 up, without quotes",
    Port: "a whole number from 0 to 65535, without quotes",
    tuple[str, ...]: 'a list of texts, such as ["~/work/client"]',
    AgentModels: f'a list such as ["codex=gpt-6"]. The agents are {", ".join(AGENT_COMMANDS)}',
}


@dataclass(frozen=True, slots=True)
class ModelConfig:
    provider: str = field(default="none", metadata={"choices": PROVIDERS})
    name: str = ""  # empty: the provider's small model
    base_url: str = ""
    api_key_env: str = ""
    daily_budget_usd: Dollars = 0.50
    daily_calls: Count = 200  # the cap where calls have no known price, as on a subscription
    language: str = ""  # empty: the user's own
    # For the provider `agent`.
    daily_tokens: Count = 1_000_000
    fallback_agent: str = field(default="", metadata={"choices": ("", *AGENT_COMMANDS)})
    agent_models: AgentModels = ()  # each as "codex=gpt-6"


@dataclass(frozen=True, slots=True)
class CaptureConfig:
    exclude: tuple[str, ...] = ()
    local_only: tuple[str, ...] = ()
    keep_events_days: Count = 90


def unclear_folders(capture: CaptureConfig) -> list[Problem]:
    """What a relative entry covers depends on where a process runs, so it may not protect what the user thinks."""
    return [
        Problem(
            f"config:{setting}:{entry}",
            f"capture.{setting} lists {entry!r}, which is not a full path and may not cover what you mean.",
            "Start it with /, ~/ or */ in config.toml.",
        )
        for setting, entries in (("exclude", capture.exclude), ("local_only", capture.local_only))
        for entry in entries
        # A colon or a backslash marks another system's path, or a project that is no folder.
        if not (os.path.expanduser(entry).startswith(("/", "*", "\\")) or ":" in entry)
    ]


@dataclass(frozen=True, slots=True)
class SearchConfig:
    embedding_model: str = "Xenova/all-MiniLM-L6-v2"  # "none" for keywords only
    index: str = field(default="exact", metadata={"choices": ("exact", "chroma")})


@dataclass(frozen=True, slots=True)
class RecallConfig:
    briefing: bool = True
    prompts: bool = True
    guard: bool = True
    cross_project: bool = False  # whether an MCP call may name another project


@dataclass(frozen=True, slots=True)
class UpkeepConfig:
    schedule: str = "0 3 * * *"  # empty: never on a schedule
    idle_minutes: Count = 15
    hold_for_review: bool = False


@dataclass(frozen=True, slots=True)
class ViewerConfig:
    port: Port = 47600


@dataclass(frozen=True, slots=True)
class Config:
    model: ModelConfig = ModelConfig()
    capture: CaptureConfig = CaptureConfig()
    search: SearchConfig = SearchConfig()
    recall: RecallConfig = RecallConfig()
    upkeep: UpkeepConfig = UpkeepConfig()
    viewer: ViewerConfig = ViewerConfig()


class SettingsChangedError(ObserverError):
    """Long work does not go on under settings that the user has since withdrawn."""


def load_config(home: Home) -> Config:
    if not home.config.exists():
        return Config()
    return _parse(home.config, read_text(home.config))


def save_settings(home: Home, section: str, values: Mapping[str, object]) -> Config:
    """Changes these settings and keeps the user's comments. A value of None removes its setting."""
    import tomlkit

    load_config(home)  # a file that is already wrong is reported, not rewritten
    document = tomlkit.parse(read_text(home.config) if home.config.exists() else "")
    table = document.setdefault(section, tomlkit.table())
    for key, value in values.items():
        if value is None:
            table.pop(key, None)
        else:
            table[key] = value
    text = tomlkit.dumps(document)
    config = _parse(home.config, text)
    home.create()
    write_atomically(home.config, text)
    return config


def _parse(path: Path, text: str) -> Config:
    try:
        document = tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        raise ObserverError(
            f"{path}: not valid TOML: {error}. Correct it; config.example.toml shows the form."
        ) from None

    def refuse(place: list[str], cause: str) -> ObserverError:
        line = _line_of(text, place) or _line_of(text, place[:1])  # an inline table has only its section's line
        return ObserverError(f"{path}{f', line {line}' if line else ''}: {cause}")

    kinds: dict[str, Any] = {section.name: section.type for section in dataclasses.fields(Config)}
    owners = {setting.name: name for name, kind in kinds.items() for setting in dataclasses.fields(kind)}
    for name, table in document.items():
        if name in owners and name not in kinds:
            raise refuse([name], f"{name!r} belongs under [{owners[name]}]. Move it there.")
        if name not in kinds or not isinstance(table, dict):
            raise refuse([name], f"{name!r} is not a section. {_suggest(name, kinds, '[{}]')}")
        settings = {setting.name: setting for setting in dataclasses.fields(kinds[name])}
        for key, value in table.items():
            if key not in settings:
                remedy = f"Move it under [{owners[key]}]." if key in owners else _suggest(key, settings)
                if key in ("api_key", "key", "token"):  # the nearest name, api_key_env, would invite the key itself
                    remedy = _KEYS_STAY_OUT
                raise refuse([name, key], f"[{name}] has no setting {key!r}. {remedy}")
            if cause := _wrong_with(value, settings[key]):
                raise refuse([name, key], f"{name}.{key} {cause}")
    return msgspec.convert(document, Config)


def _line_of(text: str, place: list[str]) -> int | None:
    """Where a section or a setting is first written. The same key may also stand in another section."""
    section: list[str] = []
    for number, line in enumerate(text.split("\n"), 1):
        if found := _HEADER_OR_KEY.match(line):
            names = [name.strip(" \t\"'") for name in (found["header"] or found["key"]).split(".")]
            if found["header"]:
                section, names = names, []
            if (section + names)[: len(place)] == place:
                return number
    return None


def _wrong_with(value: Any, setting: "dataclasses.Field[Any]") -> str:
    try:
        msgspec.convert(value, setting.type)
    except msgspec.ValidationError:
        return f"must be {_WANTED[setting.type]}."
    choices = setting.metadata.get("choices")
    return f"cannot be {value!r}. {_suggest(value, choices)}" if choices and value not in choices else ""


def _suggest(typed: str, choices: Iterable[str], form: str = "{!r}") -> str:
    import difflib

    if close := difflib.get_close_matches(typed.lower(), list(choices), n=1):
        return f"Did you mean {form.format(close[0])}?"
    return f"Use one of: {', '.join(map(form.format, choices))}."
