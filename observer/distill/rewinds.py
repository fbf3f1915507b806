"""Takes back what a user rewound, whether or not it has been distilled: events, observations and the session's
record."""

from collections import deque
from dataclasses import replace

from observer.capture.batches import Batch
from observer.distill.drafts import keep_observation, observation_uid, withdraw_observation
from observer.distill.rules_stage import read_again
from observer.distill.trail import dump
from observer.records.events import Rewind
from observer.records.observations import Ending, Source
from observer.records.sessions import Session
from observer.store import episodes, events, lineage, observations, sessions
from observer.store.sql import Sql
from observer.store.writer import Editor


class Rewinds:
    """Remembers the latest, since Codex states one in a new file, which may be read before the one that it cuts."""

    def __init__(self) -> None:
        self._latest: deque[Rewind] = deque(maxlen=1000)

    async def apply(self, tx: Sql, batch: Batch) -> None:
        """Call it once the batch's events are stored."""
        earlier = [
            rewind
            for rewind in self._latest
            if rewind.session == batch.position.state.session
            and any(rewind.since <= event.at < rewind.until for event in batch.events)
        ]
        for rewind in (*earlier, *batch.rewinds):
            await _take_back(tx, rewind)
        self._latest += batch.rewinds


async def _take_back(tx: Sql, rewind: Rewind) -> None:
    """Doing it again changes nothing."""
    for session in await sessions.parts(tx, rewind.agent, rewind.session):
        uids, threads = await events.take_back(tx, session.row, rewind)
        for observation in await observations.of_session(tx, session.project_id, session.id) if threads else ():
            if not uids.isdisjoint(observation.evidence):
                await withdraw_observation(tx, observation.uid, Source.RULES, "The user rewound the conversation.")
                await _reopen_what_it_replaced(tx, observation.uid)
        for thread in threads:
            await _distil_again(tx, session, thread, rewind)


async def _reopen_what_it_replaced(tx: Sql, uid: str) -> None:
    observation = await observations.by_uid(tx, uid)
    if observation and observation.closure and observation.closure.ending is Ending.WITHDRAWN:
        for earlier in await lineage.predecessors(tx, [uid]):
            if earlier.closure and earlier.closure.source is not Source.USER:
                await Editor(tx, earlier.closure.source).reopen(earlier)


async def _distil_again(tx: Sql, session: Session, thread_id: int, rewind: Rewind) -> None:
    """The rules go over what is left. The episodes stay, so that no model is paid for them twice."""
    trail, summary, drafts = await read_again(tx, thread_id)
    for key, (draft, episode_id) in drafts.items():
        # The rewound work had revised or disproved it.
        known = await observations.by_uid(tx, await observation_uid(tx, session, key))
        if known and known.closure and known.closure.ending is Ending.WITHDRAWN:
            await keep_observation(tx, draft, Source.RULES, session, episode_id, key=key)
    if await episodes.restore_trail(tx, thread_id, dump(trail)):
        recap = session.summary.recap
        await sessions.summarise(
            tx, session, replace(summary, recap=recap if recap and recap.until < rewind.since else None)
        )
