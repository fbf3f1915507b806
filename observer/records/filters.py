"""What a reader may see, and which part of it they ask for. Both apply before ranking."""

from dataclasses import dataclass

from observer.records.observations import ObservationType


@dataclass(frozen=True, slots=True, kw_only=True)
class Scope:
    """One project and the global observations; or every project. The default is the global observations alone."""

    project_id: int | None = None
    all_projects: bool = False
    worktree: str = ""  # the caller's working tree, which citations are checked against

    def admits(self, project_id: int | None) -> bool:
        return self.all_projects or project_id is None or project_id == self.project_id


EVERYWHERE = Scope(all_projects=True)


@dataclass(frozen=True, slots=True, kw_only=True)
class Filters:
    types: tuple[ObservationType, ...] = ()
    file: str = ""  # repo-relative; a folder matches everything beneath it
    agent: str = ""
    session: str = ""  # the agent's id, or its start
    since: float | None = None
    until: float | None = None  # exclusive
    as_of: float | None = None  # what held at that time
    history: bool = False  # closed observations too
    commits: bool = True  # without them, only lessons, and the commits that the user has pinned
