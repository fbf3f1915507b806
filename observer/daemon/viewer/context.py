"""What the agent sees, or gets when it asks: made by the code that answers it, and never counted as given."""

from starlette.responses import Response

from observer.daemon.viewer.visit import Visit
from observer.records.tokens import count_tokens

RECENT = 10


async def show(visit: Visit) -> Response:
    """A typed prompt is posted: a pasted log is too long for an address, and does not belong in the history."""
    scope, prompt = await visit.one_project(), (await visit.form()).get("prompt", visit.get("prompt")).strip()
    context = await visit.memory.context(prompt or None, project=scope)
    return await visit.page(
        "context.html",
        project=scope.worktree,
        prompt=prompt,
        context=context,
        tokens=count_tokens(context.text),
        enabled=visit.memory.config.recall.prompts if prompt else visit.memory.config.recall.briefing,
        recent=await visit.memory.recall.recent(scope, RECENT),
    )


async def handbook(visit: Visit) -> Response:
    scope = await visit.one_project()
    return await visit.page("handbook.html", project=scope.worktree, book=await visit.memory.recall.handbook(scope))


async def why(visit: Visit) -> Response:
    scope, place, answer = await visit.one_project(), visit.get("place"), None
    with visit.refusing_in_place():
        answer = await visit.memory.why(place, project=scope) if place else None
    return await visit.page("why.html", project=scope.worktree, answer=answer)
