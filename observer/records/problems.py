"""Faults that users can act on. Each names its cause and its remedy."""

from dataclasses import dataclass


@dataclass(frozen=True, slots=True)
class Problem:
    """A standing fault, shown by `status`, `doctor`, the viewer and the next session's briefing."""

    key: str  # "area" or "area:detail"; reporting the same key again replaces the problem
    message: str
    remedy: str

    def __str__(self) -> str:
        return f"{self.message} {self.remedy}".strip()


NOT_WIRED = Problem("install", "No agent is wired to be told anything.", "`observer install` wires them.")


class ObserverError(Exception):
    """An expected failure. Its text is one line for the user: the cause, then what to do."""

    http_status = 503


class UsageError(ObserverError):
    """The caller asked for something that makes no sense (exit code 2)."""

    http_status = 400


class NotFoundError(ObserverError):
    """No such thing in the caller's scope. It does not say whether another project has it."""

    http_status = 404


class ConflictError(ObserverError):
    """The thing was changed by someone else after the caller read it."""

    http_status = 409
