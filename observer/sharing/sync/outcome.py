"""What one round with the hub did."""

from dataclasses import asdict, dataclass, field

from observer.records.codec import Json


@dataclass(slots=True)
class Outcome:
    """For one log."""

    name: str
    project: str | None  # its path here; None for the personal log
    right: str | None = None
    pushed: int = 0
    pulled: int = 0
    forgotten: int = 0
    conflicts: int = 0
    refilled: bool = False
    restricted: bool = False  # it is local_only or excluded, so only its erasures were sent
    skipped: list[str] = field(default_factory=list)  # entries that one side would not take, and why
    error: str | None = None

    def to_json(self) -> Json:
        return asdict(self) | {"name": self.name or None}
