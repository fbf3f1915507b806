"""The review inbox and the log of consolidation. Nothing here changes an observation until a button is pressed."""

import math

from starlette.responses import Response

from observer.daemon.viewer.visit import Visit

PAGE = 20
LATEST_RUNS = 5
REPLACEMENTS = 200


async def inbox(visit: Visit) -> Response:
    items = await visit.memory.upkeep.inbox(visit.scope)
    if visit.get("done") and max(len(items), 1) <= visit.offset(PAGE):  # that decision emptied the last page
        return visit.redirect("/review", visit.get("done"), page=math.ceil(len(items) / PAGE))
    shown = visit.cut(items[visit.offset(PAGE) :], PAGE)
    runs = await visit.memory.upkeep.runs(LATEST_RUNS)
    return await visit.page("review.html", items=shown, total=len(items), runs=runs)


async def decide(visit: Visit, *, accepted: bool) -> Response:
    upkeep = visit.memory.upkeep
    await (upkeep.accept if accepted else upkeep.reject)(visit.scope, visit.subject)
    return visit.redirect("/review", "accepted" if accepted else "rejected", page=visit.get("page"))


async def runs(visit: Visit) -> Response:
    shown = visit.cut(await visit.memory.upkeep.runs(PAGE + 1, visit.offset(PAGE)), PAGE)
    return await visit.page("runs.html", runs=shown)


async def run(visit: Visit) -> Response:
    found, replacements = await visit.memory.upkeep.replacements(visit.subject)
    shown = visit.cut(replacements[visit.offset(REPLACEMENTS) :], REPLACEMENTS)
    return await visit.page("run.html", run=found, replacements=shown)


async def undo(visit: Visit) -> Response:
    await visit.memory.upkeep.undo(visit.subject)
    return visit.redirect("/review", "undone")
