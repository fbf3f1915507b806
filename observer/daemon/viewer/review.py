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
    shown, more = visit.cut(items[visit.offset(PAGE) :], PAGE)
    runs = await visit.memory.upkeep.runs(LATEST_RUNS)
    return await visit.page("review.html", items=shown, total=len(items), more=more, runs=runs)


async def accept(visit: Visit) -> Response:
    await visit.memory.upkeep.accept(visit.scope, visit.subject)
    return visit.redirect("/review", "accepted", page=visit.get("page"))


async def reject(visit: Visit) -> Response:
    await visit.memory.upkeep.reject(visit.scope, visit.subject)
    return visit.redirect("/review", "rejected", page=visit.get("page"))


async def runs(visit: Visit) -> Response:
    shown, more = visit.cut(await visit.memory.upkeep.runs(PAGE + 1, visit.offset(PAGE)), PAGE)
    return await visit.page("runs.html", runs=shown, more=more)


async def run(visit: Visit) -> Response:
    found, replacements = await visit.memory.upkeep.replacements(visit.subject)
    shown, more = visit.cut(replacements[visit.offset(REPLACEMENTS) :], REPLACEMENTS)
    return await visit.page("run.html", run=found, replacements=shown, more=more)


async def undo(visit: Visit) -> Response:
    await visit.memory.upkeep.undo(visit.subject)
    return visit.redirect("/review", "undone")
