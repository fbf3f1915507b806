"""What the agent sees: made by the code that answers hooks, and never counted as given."""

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
