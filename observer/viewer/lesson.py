"""One lesson with all its grounds, and the corrections to it. A refused edit keeps what was typed."""

import asyncio
import os
from typing import NamedTuple

from starlette.responses import Response

from observer.records.filters import EVERYWHERE, Scope
from observer.records.observations import MAX_TITLE, Attempt, Citation, Observation, ObservationType
from observer.records.problems import ConflictError, NotFoundError, UsageError
from observer.store import lineage, observations, overview, sessions
from observer.upkeep import citations
from observer.upkeep.worktree import Worktree
from observer.viewer.visit import Visit

CHECK_SECONDS = 2
DELIVERIES = 12
REVISIONS = 30


class Cited(NamedTuple):
    citation: Citation
    change: str  # what became of it; empty if nothing is known to have changed
    unchecked: str  # why nothing is known


async def show(visit: Visit) -> Response:
    memory, sql = visit.memory, visit.sql
    lesson, scope = await _subject(visit)
    lesson = await memory.observation(lesson.id, project=scope)
    parts = await sessions.parts(sql, lesson.agent, lesson.session)
    return await visit.page(
        "lesson.html",
        lesson=lesson,
        events=await memory.evidence(lesson),
        cited=await asyncio.to_thread(_cited, lesson),
        revisions=(await memory.history(lesson))[::-1][:REVISIONS],
        predecessors=(await lineage.predecessors(sql, [lesson.uid]))[-REVISIONS:],
        deliveries=await overview.deliveries(sql, lesson.id, DELIVERIES),
        session=next((part for part in parts if part.project_id == lesson.project_id), None),
    )


async def edit_form(visit: Visit) -> Response:
    lesson, _ = await _subject(visit)
    return await _edit_page(visit, lesson, _fields(lesson))


async def edit(visit: Visit) -> Response:
    lesson, scope = await _subject(visit)
    shown = _fields(lesson)
    typed = shown | {"revision": ""} | await visit.form()
    try:
        await visit.memory.corrections.edit(
            scope,
            lesson.id,
            typed["revision"],
            type=ObservationType.parse(typed["type"]),
            title=typed["title"],
            why=typed["why"],
            # A fact that has line breaks of its own stays one, unless the facts were edited.
            facts=None if typed["facts"] == shown["facts"] else _lines(typed["facts"]),
            files=_lines(typed["files"]),
            tried=[attempt for attempt in _attempts(typed) if attempt.what.strip()],
        )
    except ConflictError:
        newer, _ = await _subject(visit)
        return await _edit_page(visit, newer, typed | {"revision": newer.revision}, 409)
    except UsageError as error:
        return await _edit_page(visit, lesson, typed, 400, str(error))
    return visit.redirect(f"/lessons/{lesson.id}", "edited-closed" if lesson.closure else "edited")


async def pin(visit: Visit) -> Response:
    lesson, scope = await _subject(visit)
    pinned = (await visit.form()).get("pinned") != "false"
    await visit.memory.corrections.pin(scope, lesson.id, pinned)
    return visit.redirect(f"/lessons/{lesson.id}", "pinned" if pinned else "unpinned")


async def invalidate(visit: Visit) -> Response:
    lesson, scope = await _subject(visit)
    await visit.memory.invalidate(lesson.id, (await visit.form()).get("reason", ""), project=scope)
    return visit.redirect(f"/lessons/{lesson.id}", "invalidated")


async def reopen(visit: Visit) -> Response:
    lesson, scope = await _subject(visit)
    await visit.memory.corrections.reopen(scope, lesson.id)
    return visit.redirect(f"/lessons/{lesson.id}", "reopened")


async def make_global(visit: Visit) -> Response:
    lesson, scope = await _subject(visit)
    general = await visit.memory.corrections.make_global(scope, lesson.id)
    return visit.redirect(f"/lessons/{general.id}", "global")


async def forget(visit: Visit) -> Response:
    lesson, scope = await _subject(visit)
    await visit.memory.corrections.forget(scope, [lesson.id])
    return visit.redirect("/", "forgotten")


async def _subject(visit: Visit) -> tuple[Observation, Scope]:
    """The lesson in the address, and the scope of its own project."""
    for lesson in await observations.get(visit.sql, EVERYWHERE, [visit.subject]):
        return lesson, Scope(project_id=lesson.project_id, worktree=lesson.project or "")
    raise NotFoundError(f"There is no lesson #{visit.subject}. It may have been forgotten.")


def _cited(lesson: Observation) -> list[Cited]:
    tree = Worktree(lesson.project, CHECK_SECONDS) if lesson.project and os.path.isdir(lesson.project) else None
    changes, unknown = citations.verdicts(lesson, tree)
    return [Cited(citation, changes.get(citation, ""), unknown.get(citation, "")) for citation in lesson.citations]


async def _edit_page(
    visit: Visit, lesson: Observation, typed: dict[str, str], status: int = 200, error: str = ""
) -> Response:
    return await visit.page(
        "edit.html",
        status,
        lesson=lesson,
        typed=typed,
        attempts=[*(attempt for attempt in _attempts(typed) if attempt.what or attempt.outcome), Attempt("", "")],
        types=list(ObservationType),
        max_title=MAX_TITLE,
        conflict=status == 409,
        error=error,
    )


def _fields(lesson: Observation) -> dict[str, str]:
    fields = {
        "revision": lesson.revision,
        "type": lesson.type.value,
        "title": lesson.title,
        "why": lesson.why,
        "facts": "\n".join(lesson.facts),
        "files": "\n".join(lesson.files),
    }
    for place, attempt in enumerate(lesson.tried):
        fields |= {f"what-{place}": attempt.what, f"outcome-{place}": attempt.outcome}
    return fields


def _attempts(typed: dict[str, str]) -> list[Attempt]:
    places = [name.removeprefix("what-") for name in typed if name.startswith("what-")]
    return [Attempt(typed[f"what-{place}"], typed.get(f"outcome-{place}", "")) for place in places]


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]
