"""The data folder and the names of everything in it. It is private to its owner."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from observer.records.problems import ObserverError


@dataclass(unsafe_hash=True)
class Home:
    path: Path

    def __post_init__(self) -> None:
        self.config = self.path / "config.toml"
        self.prompts = self.path / "prompts"  # the user's replacements for observer's prompts
        self.install_record = self.path / "installed.json"  # what the installer did
        # The variables that the daemon needs however it is started: keys and folder overrides.
        self.environment = self.path / "environment.json"

        self.database = self.path / "observer.db"
        self.backups = self.path / "backups"
        self.journal = self.path / "forgotten.jsonl"
        self.made = self.path / "database.made"  # tells a missing database from a first start
        self.lost = self.path / "database.lost"  # exists until a loss is settled, and names the last backup before it

        self.lock = self.path / "daemon.lock"
        self.socket = self.path / "daemon.sock"  # or a symlink to it, when this path is too long for a socket
        self.token = self.path / "token"
        self.log = self.path / "daemon.log"
        self.crash_log = self.path / "daemon.err"  # its last standard error: why it could not start, or why it died
        self.stopped = self.path / "stopped"  # exists after `observer stop`, so that hooks do not start it again
        self.spool = self.path / "spool"  # hook events that arrived while it was down

    @classmethod
    def at(cls, path: str | os.PathLike[str]) -> Self:
        """A folder that holds all state and `config.toml`."""
        return cls(Path(path).expanduser().absolute())

    @classmethod
    def locate(cls, environ: Mapping[str, str] = os.environ) -> Self:
        """`OBSERVER_HOME`, or else the platform's usual folder for a program's data."""
        if chosen := environ.get("OBSERVER_HOME"):
            return cls.at(chosen)
        import platformdirs

        return cls.at(platformdirs.user_data_path("observer", appauthor=False))

    def create(self) -> None:
        try:
            self.path.mkdir(mode=0o700, parents=True, exist_ok=True)
            if self.path.stat().st_mode & 0o077:
                self.path.chmod(0o700)
        except OSError as error:
            raise ObserverError(
                f"Cannot use {self.path} as the data folder: {error.strerror}. Set OBSERVER_HOME to a folder you own."
            ) from error
