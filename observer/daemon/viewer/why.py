"""The reasons behind a file, a line or a symbol, as `observer why` finds them."""

from starlette.responses import Response

from observer.daemon.viewer.visit import Visit
from observer.records.problems import UsageError


async def show(visit: Visit) -> Response:
    scope, place = await visit.one_project(), visit.get("place")
    answer, error = None, ""
    try:
        answer = await visit.memory.why(place, project=scope) if place else None
    except UsageError as refusal:
        error = str(refusal)
    return await visit.page("why.html", 400 if error else 200, project=scope.worktree, answer=answer, error=error)
