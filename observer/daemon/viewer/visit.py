"""One request for a page: the project it is about, its parameters and form, and the links that keep them."""

import asyncio
import contextlib
import re
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any, Self, TypeVar, cast
from urllib.parse import parse_qsl, urlencode

from starlette.requests import Request
from starlette.responses import HTMLResponse, RedirectResponse, Response

from observer.daemon.viewer.rendering import render
from observer.memory.criteria import Criteria, is_id, to_id
from observer.memory.facade import Memory
from observer.records.bodies import read_body
from observer.records.codec import Json
from observer.records.filters import EVERYWHERE, Scope
from observer.records.problems import NotFoundError, UsageError
from observer.records.sessions import Project

MAX_FORM_BYTES = 2**20
MAX_PAGE = 10_000

T = TypeVar("T")

# What a page says after a change. The address holds only the key, so no link can put words on a page.
NOTICES = {
    "edited": "Saved. Agents get your wording from now on.",
    "edited-closed": "Saved. The lesson is still closed, so agents are not told it.",
    "pinned": "Pinned. It is in every briefing from now on.",
    "unpinned": "No longer pinned.",
    "invalidated": "Closed. Agents are no longer told this.",
    "reopened": "Reopened. Agents can be told this again.",
    "global": "This lesson now holds in all your projects.",
    "forgotten": "Erased from the store and its backups. The agent's own transcript still has the text.",
    "accepted": "Accepted.",
    "rejected": "Rejected.",
    "undone": "That run is undone, and later runs leave its lessons alone.",
}


@dataclass(frozen=True, slots=True)
class Host:
    """What the viewer needs of the daemon that serves it."""

    memory: Memory
    report: Callable[[], Awaitable[Json]]
    set_paused: Callable[[bool], Awaitable[None]]
    apply_settings: Callable[[], Awaitable[None]]
    stopping: asyncio.Event


class Visit:
    def __init__(self, request: Request, host: Host, known: Sequence[Project] = (), version: str = "") -> None:
        self.request, self.host, self.memory, self.browse = request, host, host.memory, host.memory.browse
        self.projects, self.version = known, version
        self.root: str = request.scope.get("root_path", "")  # every page's address starts with it
        self.project = next((project for project in known if project.path == self.get("project")), None)
        self._names = _short_names([project.path for project in known])
        self.more = False  # whether the list goes on after this page
        self.error = ""  # why what was typed is refused

    @classmethod
    async def begin(cls, request: Request, host: Host) -> Self:
        """The version is read first, so that a change made while the page is built is not missed."""
        await host.apply_settings()
        version = await host.memory.browse.version()
        return cls(request, host, await host.memory.browse.projects(), version)

    @property
    def scope(self) -> Scope:
        if self.project:
            return Scope(project_id=self.project.id, worktree=self.project.path)
        if self.get("project"):
            raise NotFoundError("Nothing is remembered of that project. Choose one from the list.")
        return EVERYWHERE

    async def one_project(self) -> Scope:
        """The chosen one; or else the one that the page began with, which was the last to be worked in."""
        if not self.scope.all_projects:
            return self.scope
        preferred = [self.get("of"), *(each.project for each in await self.browse.sessions(EVERYWHERE, {}, 1))]
        known = [project for path in preferred for project in self.projects if project.path == path]
        return next((Scope(project_id=each.id, worktree=each.path) for each in (*known, *self.projects)), Scope())

    def get(self, name: str) -> str:
        return self.request.query_params.get(name, "").strip()

    def criteria(self, *names: str) -> Criteria:
        return cast(Criteria, {name: self.get(name) for name in names})

    @property
    def subject(self) -> int:
        """The number in the path."""
        if not is_id(typed := self.request.path_params["number"]):
            raise NotFoundError("There is no such page. Check the address.")
        return to_id(typed)

    @property
    def page_number(self) -> int:
        typed = self.get("page") or "1"
        if not re.fullmatch("[0-9]{1,9}", typed) or not 1 <= int(typed) <= MAX_PAGE:
            raise UsageError(f"The page must be a number from 1 to {MAX_PAGE:,}.")
        return int(typed)

    def offset(self, size: int) -> int:
        return (self.page_number - 1) * size

    def cut(self, rest: Sequence[T], size: int) -> Sequence[T]:
        """The page, from a list that starts at it."""
        if not rest and self.page_number > 1:
            raise NotFoundError(f"This list ends before page {self.page_number:,}.")
        self.more = len(rest) > size
        return rest[:size]

    @contextlib.contextmanager
    def refusing_in_place(self) -> Iterator[None]:
        """A refusal is shown beside the fields, which can then be corrected."""
        try:
            yield
        except UsageError as refusal:
            self.error = str(refusal)

    async def form(self) -> dict[str, str]:
        too_large = UsageError("The form is larger than 1 MB. Go back, and shorten the text.")
        body = await read_body(self.request.stream(), MAX_FORM_BYTES, too_large)
        fields = parse_qsl(body.decode(errors="replace"), keep_blank_values=True)
        return {name: value.replace("\r\n", "\n") for name, value in fields}

    def name(self, project: str | None) -> str:
        return self._names.get(project, project) if project else "global"

    def url(self, path: str, **parameters: object) -> str:
        """A link that stays in the chosen project."""
        chosen = {"project": self.project and self.project.path, **parameters}
        query = urlencode({name: value for name, value in chosen.items() if value}, safe="/:")
        return f"{self.root}{path}?{query}".removesuffix("?")

    def here(self, **changes: object) -> str:
        """This view with other parameters, from its first page."""
        kept = {name: value for name, value in self.request.query_params.items() if name not in ("page", "done")}
        chosen = {name: value for name, value in (kept | changes).items() if value}
        return f"{self.request.url.path}?{urlencode(chosen, safe='/:')}".removesuffix("?")

    def redirect(self, path: str, done: str = "", **parameters: object) -> Response:
        return RedirectResponse(self.url(path, done=done, **parameters), 303)

    async def page(self, template: str, status: int = 200, /, **values: Any) -> Response:
        waiting = await self.browse.waiting(self.scope if self.project else EVERYWHERE)
        paused = await self.memory.is_paused()
        return await self.bare_page(template, 400 if self.error else status, waiting=waiting, paused=paused, **values)

    async def bare_page(self, template: str, status: int, /, **values: Any) -> Response:
        """Asks the store nothing, since the store may be what is wrong."""
        usual = {"visit": self, "notice": NOTICES.get(self.get("done"), ""), "waiting": 0, "paused": False}
        return HTMLResponse(await asyncio.to_thread(render, template, usual | values), status)


def _short_names(paths: Sequence[str]) -> dict[str, str]:
    """A project goes by its folder's name, unless another has the same or it is only a number."""
    names = {path: re.split(r"[/\\]", path.rstrip("/\\"))[-1] or path for path in paths}
    uses = Counter(names.values())
    return {path: name if uses[name] == 1 and not name.isdigit() else path for path, name in names.items()}
