"""The review inbox and the log of consolidation. Nothing here changes an observation until a button is pressed."""

from starlette.responses import Response

from observer.daemon.viewer.visit import Visit

PAGE = 20
RUNS = 14
OBSERVATIONS_PER_RUN = 12


async def inbox(visit: Visit) -> Response:
    upkeep, offset = visit.memory.upkeep, (visit.page_number - 1) * PAGE
    items, runs = await upkeep.inbox(visit.scope), await upkeep.runs(RUNS)
    return await visit.page(
        "review.html",
        items=items[offset : offset + PAGE],
        total=len(items),
        more=len(items) > offset + PAGE,
        runs=runs,
        edited=await visit.browse.edited_in_runs([run.id for run in runs], OBSERVATIONS_PER_RUN),
    )


async def accept(visit: Visit) -> Response:
    await visit.memory.upkeep.accept(visit.scope, visit.subject)
    return visit.redirect("/review", "accepted")


async def reject(visit: Visit) -> Response:
    await visit.memory.upkeep.reject(visit.scope, visit.subject)
    return visit.redirect("/review", "rejected")


async def undo(visit: Visit) -> Response:
    await visit.memory.upkeep.undo(visit.subject)
    return visit.redirect("/review", "undone")
