"""The owner-only file of variables that the daemon needs when a service manager or a hook starts it.

It holds where things are, and the credentials of the chosen provider and no other.
"""

import json

from observer.agents.agent import Environ
from observer.distill.llm.detect import needed_variables
from observer.memory import wake
from observer.store.config import ModelConfig
from observer.store.files import read_text, write_atomically
from observer.store.home import Home

_AGENT_FOLDERS = ("CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME", "COPILOT_HOME", "CLINE_DIR", "CLINE_DATA_DIR")
_OTHER_FOLDERS = (
    "PATH",
    "OPENCODE_DB",
    "XDG_CONFIG_HOME",
    "XDG_DATA_HOME",
    "XDG_CACHE_HOME",
    "HF_HOME",
    "HF_HUB_CACHE",
)
_NETWORK = ("HF_ENDPOINT", "HF_HUB_OFFLINE", "SSL_CERT_FILE", "HTTPS_PROXY", "https_proxy", "NO_PROXY", "no_proxy")
_NAMES = ("OBSERVER_AUTHOR", "OBSERVER_MACHINE")
_PLACES = _AGENT_FOLDERS + _OTHER_FOLDERS + _NETWORK + _NAMES


def load_variables(home: Home) -> dict[str, str]:
    try:
        saved = json.loads(read_text(home.environment)) if home.environment.exists() else {}
    except ValueError:
        return {}
    return {name: str(value) for name, value in saved.items()} if isinstance(saved, dict) else {}


def with_saved(home: Home, environ: Environ) -> dict[str, str]:
    """So that a shell without the user's overrides and keys does not undo an earlier install."""
    return {**load_variables(home), **environ}


def save_variables(home: Home, model: ModelConfig, environ: Environ, *, former: ModelConfig) -> None:
    """What the user added to the file stays. What only the `former` model needed goes."""
    saved = load_variables(home)
    for name in needed_variables(former, saved):
        del saved[name]
    saved |= {name: environ[name] for name in (*_PLACES, *needed_variables(model, environ)) if environ.get(name)}
    if home.environment.exists():
        home.environment.chmod(0o600)
    write_atomically(home.environment, json.dumps(saved, indent=2) + "\n")


def of_daemon(home: Home, environ: Environ) -> dict[str, str]:
    """All that a daemon has when no shell of the user's started it."""
    return {**wake.clean_environment(str(home.path), environ), **load_variables(home)}
