"""What an import did, or would do."""

from collections import Counter
from dataclasses import dataclass, field

from observer.capture.scope.projects import NOWHERE
from observer.records.codec import Json


@dataclass(slots=True)
class Report:
    path: str
    kind: str
    dry_run: bool
    added: int = 0
    revised: int = 0
    unchanged: int = 0
    sessions: int = 0  # records added or brought up to date
    forgotten: int = 0  # left out, since they were forgotten here
    excluded: int = 0  # left out, since their project is excluded
    projects: Counter[str] = field(default_factory=Counter)  # the source's observations, by where they are now
    notes: list[str] = field(default_factory=list)  # read, but not quite as written
    skipped: list[str] = field(default_factory=list)  # not read: where, and why

    @property
    def unplaced(self) -> list[str]:
        return sorted(name for name in self.projects if name.startswith(NOWHERE))

    def to_json(self) -> Json:
        counts = ("added", "revised", "unchanged", "sessions", "forgotten", "excluded")
        return {
            **{name: getattr(self, name) for name in ("path", "kind", "dry_run", *counts)},
            "projects": dict(sorted(self.projects.items())),
            "unplaced": self.unplaced,
            "notes": self.notes,
            "skipped": self.skipped,
        }
