"""The table of pages. Only a POST changes anything, and whatever goes wrong is answered with a readable page."""

import asyncio
import contextlib
import logging
from collections.abc import AsyncIterator, Awaitable, Callable
from functools import partial
from pathlib import Path

from starlette.requests import Request
from starlette.responses import HTMLResponse, Response, StreamingResponse
from starlette.routing import BaseRoute, Mount, Route
from starlette.staticfiles import StaticFiles

from observer.daemon.viewer import context, feed, health, observation, review, sessions
from observer.daemon.viewer.rendering import render
from observer.daemon.viewer.visit import Host, Visit
from observer.records.problems import NotFoundError, ObserverError

STATIC = Path(__file__).with_name("static")
# These hold nothing of the user's, so they need no token. Any other address does: even "not found" lists the projects.
PUBLIC = frozenset(f"/static/{file.name}" for file in STATIC.iterdir())
LIVE_SECONDS = 0.5

log = logging.getLogger(__name__)

View = Callable[[Visit], Awaitable[Response]]

VIEWS: list[tuple[str, str, View]] = [
    ("GET", "/", feed.newest),
    ("GET", "/dead-ends", feed.dead_ends),
    ("GET", "/lessons/{number}", observation.show),
    ("GET", "/lessons/{number}/edit", observation.edit_form),
    ("POST", "/lessons/{number}/edit", observation.edit),
    ("POST", "/lessons/{number}/pin", observation.pin),
    ("POST", "/lessons/{number}/invalidate", observation.invalidate),
    ("POST", "/lessons/{number}/reopen", observation.reopen),
    ("POST", "/lessons/{number}/global", observation.make_global),
    ("POST", "/lessons/{number}/forget", observation.forget),
    ("GET", "/sessions", sessions.listing),
    ("GET", "/sessions/{number}", sessions.show),
    ("GET", "/sessions/{number}/handover", sessions.hand_over),
    ("GET", "/handbook", context.handbook),
    ("GET", "/why", context.why),
    ("GET", "/review", review.inbox),
    ("POST", "/review/{number}/accept", partial(review.decide, accepted=True)),
    ("POST", "/review/{number}/reject", partial(review.decide, accepted=False)),
    ("GET", "/runs", review.runs),
    ("GET", "/runs/{number}", review.run),
    ("POST", "/runs/{number}/undo", review.undo),
    ("GET", "/context", context.show),
    ("POST", "/context", context.show),
    ("GET", "/health", health.show),
    ("POST", "/health/pause", health.set_paused),
]


def routes(host: Host) -> list[BaseRoute]:
    return [
        *(Route(path, partial(_answer, host, view), methods=[method]) for method, path, view in VIEWS),
        Route("/live", partial(_live, host)),
        Mount("/static", StaticFiles(directory=STATIC)),
    ]


def path_of(request: Request) -> str:
    """Without the secret path that a signed-in browser is under."""
    return str(request.scope["path"]).removeprefix(request.scope.get("root_path", ""))


def wants_page(request: Request) -> bool:
    return "text/html" in request.headers.get("accept", "") and not path_of(request).startswith("/api/")


async def not_found(host: Host, request: Request) -> Response:
    async def view(_: Visit) -> Response:
        raise NotFoundError("There is no such page. Check the address.")

    if path_of(request) in PUBLIC:  # gone since the start, as in an update
        return Response(status_code=404)
    return await _answer(host, view, request)


def signed_out() -> Response:
    return HTMLResponse(render("signed_out.html", {}), 401)


async def _answer(host: Host, view: View, request: Request) -> Response:
    visit = Visit(request, host)
    try:
        visit = await Visit.begin(request, host)
        return await view(visit)
    except ObserverError as error:
        return await visit.bare_page("refused.html", error.http_status, status=error.http_status, error=str(error))
    except Exception:
        log.exception("The page %s failed", path_of(request))
        remedy = "This page failed. After an update, run `observer upgrade`; else report what `observer logs` shows."
        return await visit.bare_page("refused.html", 500, status=500, error=remedy)


async def _live(host: Host, _: Request) -> Response:
    return StreamingResponse(_versions(host), media_type="text/event-stream")


async def _versions(host: Host) -> AsyncIterator[str]:
    """Says only that the store changed. It is polled, because any process may write to it."""
    told = ""
    yield "retry: 2000\n\n"
    while not host.stopping.is_set():
        try:
            version = await host.memory.browse.version()
        except ObserverError:
            version = "unreadable"  # the page then asks, and learns that it is held up
        if version != told:
            told = version
            yield f"data: {version}\n\n"
        with contextlib.suppress(TimeoutError):
            await asyncio.wait_for(host.stopping.wait(), LIVE_SECONDS)
