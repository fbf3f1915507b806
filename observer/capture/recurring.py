"""A secret that is recognised once leaves its whole session: what comes later, and what is stored."""

from collections.abc import Sequence
from dataclasses import replace

from observer.capture.fingerprints import Known
from observer.capture.redact import redact_draft
from observer.records.events import Event
from observer.store import digests, erase, index, injections, observations, secrets
from observer.store.sql import Sql
from observer.store.writer import Editor


async def without_secrets(tx: Sql, session: str, events: Sequence[Event]) -> list[Event]:
    """Takes cleaned events of one session, and keeps their fingerprints apart from them."""
    earlier = await secrets.fingerprints(tx, session)
    if new := {fingerprint for event in events for fingerprint in event.secrets} - earlier:
        await secrets.add(tx, session, new)
        await _remove_from_store(tx, session, Known(session, new))
    if not earlier and not new:
        return list(events)
    known = Known(session, earlier | new)
    return [replace(known.remove_from(event), secrets=()) for event in events]


async def without_known_secrets(sql: Sql, calls: dict[str, Event]) -> dict[str, Event]:
    """For calls that await their result, and are stored with a transcript's position."""
    brought = {fingerprint for call in calls.values() for fingerprint in call.secrets}
    return {
        key: Known(call.session, brought | await secrets.fingerprints(sql, call.session)).remove_from(call)
        for key, call in calls.items()
    }


async def _remove_from_store(tx: Sql, session: str, known: Known) -> None:
    reworded = []
    for observation in await erase.covered(tx, sessions=[session]):
        history = await observations.history(tx, observation.id)
        kept = {r.uid: state for r in history if (state := redact_draft(r.state, known.remove)) != r.state}
        if kept:  # a new revision too, so that other machines get the new wording
            await Editor(tx, observation.source).save(redact_draft(observation, known.remove), "a secret was removed")
            reworded.append(observation.id)
        for uid, state in kept.items():
            await erase.rewrite_revision(tx, uid, state)
    if await secrets.rewrite(tx, session, known.remove) or reworded:
        await injections.erase(tx, reworded, sessions=[session])
        await digests.unsay(tx, reworded)
        await index.scrub(tx)
