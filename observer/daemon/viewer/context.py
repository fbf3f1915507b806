"""What the agent sees: made by the code that answers hooks, and never counted as given."""

from starlette.responses import Response

from observer.daemon.viewer.visit import Visit
from observer.recall.render import tokens
from observer.records.filters import Scope

RECENT = 10


async def show(visit: Visit) -> Response:
    """An agent is always in one project. If none is chosen, this takes the one that was last worked in."""
    scope, prompt = visit.scope, visit.get("prompt")
    if scope.all_projects:
        latest = await visit.browse.sessions(scope, {}, 1)
        known = [(each.project_id, each.project) for each in latest] + [(each.id, each.path) for each in visit.projects]
        scope = Scope(project_id=known[0][0], worktree=known[0][1]) if known else Scope()
    context = await visit.memory.context(prompt or None, project=scope)
    return await visit.page(
        "context.html",
        project=scope.worktree,
        prompt=prompt,
        context=context,
        tokens=tokens(context.text),
        enabled=visit.memory.config.recall.prompts if prompt else visit.memory.config.recall.briefing,
        recent=await visit.memory.recall.recent(scope, RECENT),
    )
