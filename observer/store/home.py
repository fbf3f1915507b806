"""The data folder and the names of everything in it. It is private to its owner."""

import os
from collections.abc import Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from observer.records.problems import ObserverError


@dataclass(frozen=True, slots=True)
class Home:
    path: Path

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

    @property
    def config(self) -> Path:
        return self.path / "config.toml"

    @property
    def database(self) -> Path:
        return self.path / "observer.db"

    @property
    def lock(self) -> Path:
        return self.path / "daemon.lock"

    @property
    def socket(self) -> Path:
        """The daemon's Unix socket, or a symlink to it when this path is too long for one."""
        return self.path / "daemon.sock"

    @property
    def token(self) -> Path:
        return self.path / "token"

    @property
    def log(self) -> Path:
        return self.path / "daemon.log"

    @property
    def crash_log(self) -> Path:
        """What the daemon last wrote to its standard error: why it could not start, or why it died."""
        return self.path / "daemon.err"

    @property
    def stopped(self) -> Path:
        """Exists after `observer stop`, and tells hooks not to start the daemon again."""
        return self.path / "stopped"

    @property
    def environment(self) -> Path:
        """A JSON object of the variables that the daemon needs however it is started: keys and folder overrides."""
        return self.path / "environment.json"

    @property
    def install_record(self) -> Path:
        """What the installer did."""
        return self.path / "installed.json"

    @property
    def spool(self) -> Path:
        """Hook events that arrived while the daemon was down."""
        return self.path / "spool"

    @property
    def prompts(self) -> Path:
        """The user's replacements for observer's prompts."""
        return self.path / "prompts"

    @property
    def backups(self) -> Path:
        return self.path / "backups"
