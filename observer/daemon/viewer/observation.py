"""One observation with all its grounds, and the corrections to it. A refused edit keeps what was typed."""

import asyncio
import os
from typing import NamedTuple

from starlette.responses import Response

from observer.daemon.viewer.visit import Visit
from observer.recall.staleness import citations
from observer.recall.staleness.worktree import Worktree
from observer.records.filters import EVERYWHERE, Scope
from observer.records.observations import MAX_TITLE, Attempt, Citation, Observation, ObservationType
from observer.records.problems import ConflictError, NotFoundError

CHECK_SECONDS = 2
DELIVERIES = 12
REVISIONS = 30


class Cited(NamedTuple):
    citation: Citation
    change: str  # what became of it; empty if nothing is known to have changed
    unchecked: str  # why nothing is known


async def show(visit: Visit) -> Response:
    memory, browse = visit.memory, visit.browse
    observation, scope = await _subject(visit)
    observation = await memory.observation(observation.id, project=scope)
    observation, related = await memory.related(observation, project=scope)
    return await visit.page(
        "observation.html",
        observation=observation,
        related=related,
        events=await memory.evidence(observation),
        cited=await asyncio.to_thread(_cited, observation),
        revisions=(await memory.history(observation))[::-1][:REVISIONS],
        predecessors=(await browse.predecessors([observation.uid]))[-REVISIONS:],
        deliveries=await browse.deliveries(observation.id, DELIVERIES),
        session=await browse.session_of(observation),
    )


async def edit_form(visit: Visit) -> Response:
    observation, _ = await _subject(visit)
    return await _edit_page(visit, observation, _fields(observation))


async def edit(visit: Visit) -> Response:
    observation, scope = await _subject(visit)
    shown = _fields(observation)
    typed = shown | {"revision": ""} | await visit.form()
    try:
        with visit.refusing_in_place():
            await visit.memory.corrections.edit(
                scope,
                observation.id,
                typed["revision"],
                type=ObservationType.parse(typed["type"]),
                title=typed["title"],
                why=typed["why"],
                symptom=typed["symptom"],
                # A fact that has line breaks of its own stays one, unless the facts were edited.
                facts=None if typed["facts"] == shown["facts"] else _lines(typed["facts"]),
                files=_lines(typed["files"]),
                tried=_attempts(typed),
            )
            return visit.redirect(f"/lessons/{observation.id}", "edited-closed" if observation.closure else "edited")
    except ConflictError:
        newer, _ = await _subject(visit)
        return await _edit_page(visit, newer, typed | {"revision": newer.revision}, 409)
    return await _edit_page(visit, observation, typed)


async def pin(visit: Visit) -> Response:
    observation, scope = await _subject(visit)
    pinned = (await visit.form()).get("pinned") != "false"
    await visit.memory.corrections.pin(scope, observation.id, pinned)
    return visit.redirect(f"/lessons/{observation.id}", "pinned" if pinned else "unpinned")


async def invalidate(visit: Visit) -> Response:
    observation, scope = await _subject(visit)
    await visit.memory.invalidate(observation.id, (await visit.form()).get("reason", ""), project=scope)
    return visit.redirect(f"/lessons/{observation.id}", "invalidated")


async def reopen(visit: Visit) -> Response:
    observation, scope = await _subject(visit)
    await visit.memory.corrections.reopen(scope, observation.id)
    return visit.redirect(f"/lessons/{observation.id}", "reopened")


async def make_global(visit: Visit) -> Response:
    observation, scope = await _subject(visit)
    general = await visit.memory.corrections.make_global(scope, observation.id)
    return visit.redirect(f"/lessons/{general.id}", "global")


async def forget(visit: Visit) -> Response:
    observation, scope = await _subject(visit)
    await visit.memory.corrections.forget(scope, [observation.id])
    return visit.redirect("/", "forgotten")


async def _subject(visit: Visit) -> tuple[Observation, Scope]:
    """The observation in the address, and the scope of its own project."""
    for observation in await visit.memory.observations([visit.subject], project=EVERYWHERE):
        return observation, Scope(project_id=observation.project_id, worktree=observation.project or "")
    raise NotFoundError(f"There is no lesson #{visit.subject}. It may have been forgotten.")


def _cited(observation: Observation) -> list[Cited]:
    project = observation.project or ""
    tree = Worktree(project, CHECK_SECONDS) if os.path.isdir(project) else None
    changes, unknown = citations.examine(observation, tree)
    return [Cited(citation, changes.get(citation, ""), unknown.get(citation, "")) for citation in observation.citations]


async def _edit_page(visit: Visit, observation: Observation, typed: dict[str, str], status: int = 200) -> Response:
    return await visit.page(
        "edit.html",
        status,
        observation=observation,
        typed=typed,
        attempts=[*(attempt for attempt in _attempts(typed) if attempt.what or attempt.outcome), Attempt("", "")],
        types=list(ObservationType),
        max_title=MAX_TITLE,
        conflict=status == 409,
    )


def _fields(observation: Observation) -> dict[str, str]:
    fields = {
        "revision": observation.revision,
        "type": observation.type.value,
        "title": observation.title,
        "why": observation.why,
        "symptom": observation.symptom,
        "facts": "\n".join(observation.facts),
        "files": "\n".join(observation.files),
    }
    for place, attempt in enumerate(observation.tried):
        fields |= {f"what-{place}": attempt.what, f"outcome-{place}": attempt.outcome}
    return fields


def _attempts(typed: dict[str, str]) -> list[Attempt]:
    places = [name.removeprefix("what-") for name in typed if name.startswith("what-")]
    return [Attempt(typed[f"what-{place}"], typed.get(f"outcome-{place}", "")) for place in places]


def _lines(text: str) -> list[str]:
    return [line.strip() for line in text.split("\n") if line.strip()]
