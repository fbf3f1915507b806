"""Compares each new or reworded observation with those already known, following the change log. It never asks a model.

Every comparison works in both directions, so the order in which sessions arrive does not change the outcome.
"""

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace

from observer.recall.search.finder import Finder
from observer.recall.staleness import lines
from observer.records.filters import EVERYWHERE
from observer.records.observations import Backing, Ending, Observation, ObservationType, Source
from observer.records.review import ReviewKind
from observer.store import changes, lineage, meta, observations, review
from observer.store.config import Config
from observer.store.database import Database
from observer.store.sql import Sql
from observer.store.writer import Editor, is_merged, is_protected
from observer.upkeep import contradictions, duplicates, preferences
from observer.upkeep.contradictions import CHOICES, in_order

NEIGHBOURS = 5
MIN_EDIT_WEIGHT = 10
MAX_PAIRS = 3  # for one observation
MAX_COMPARED = 300  # of a project's newest choices, or of a file's fixes and dead ends
# The similarity at which a model is asked about a pair that words do not give away, and about a pair of choices.
WORTH_ASKING = 0.6
CHOICES_WORTH_ASKING = 0.45

_POSITION = "reconciled_seq"

Pairs = dict[tuple[int, int], review.State]  # by the earlier observation's id and the later one's


async def step(db: Database, finder: Finder, config: Config, limit: int) -> int:
    """Handles the next changes, and says how many. What it files commits together with its position."""
    sql = db.read
    batch = await changes.after(sql, await meta.get(sql, _POSITION) or 0, limit)
    if not batch:
        return 0
    revisions = {change.key for change in batch}
    found = await observations.get(sql, EVERYWHERE, (c.subject for c in batch if c.kind == "observation"))
    # An older revision is skipped, since the newer one is further on in the log.
    fresh = [o for o in found if o.revision in revisions and not o.held and o.source is not Source.IMPORT]
    fresh = await _without_outdated(db, fresh)
    pairs = await _pairs(sql, finder, config, [o for o in fresh if _was_true(o)])
    async with db.write() as tx:
        editor = Editor(tx, Source.RULES)
        present = {o.id: o for o in await observations.get(tx, EVERYWHERE, (n for pair in pairs for n in pair))}
        for (earlier, later), state in pairs.items():
            if earlier in present and later in present:
                is_new = await review.file(tx, ReviewKind.CONTRADICTION, earlier, later, state=state)
                if is_new and state == "open":
                    await editor.release_repeats(present[earlier], present[later].valid_from)
        await _follow_successors(editor, fresh)
        await _close_dead_ends(editor, [o for o in fresh if o.closure is None])
        preferred = (o.id for o in fresh if o.type is ObservationType.PREFERENCE and o.project_id and not o.origin)
        for observation in await observations.get(tx, EVERYWHERE, preferred):
            await _offer_as_global(tx, observation)
        await meta.put(tx, _POSITION, batch[-1].seq)
    return len(batch)


async def _without_outdated(db: Database, fresh: Sequence[Observation]) -> list[Observation]:
    """Old work that arrives late may repeat an observation that has ended since. It joins that one, not the present."""
    distilled = [o for o in fresh if o.project_id and not (o.closure or o.pinned or o.source.outranks(Source.MODEL))]
    ended = {n: await lineage.ended(db.read, n, MAX_COMPARED) for n in {o.project_id for o in distilled}}
    outdated = set()
    for observation in distilled:
        if twin := next((o for o in ended[observation.project_id] if duplicates.repeats_ended(observation, o)), None):
            async with db.write() as tx:
                pair = await observations.get(tx, EVERYWHERE, [observation.id, twin.id])
                if len(pair) == 2 and pair[0].revision == observation.revision and duplicates.repeats_ended(*pair):
                    await duplicates.merge(Editor(tx, Source.RULES), pair, kept=pair[1])
                    outdated.add(observation.id)
    return [observation for observation in fresh if observation.id not in outdated]


async def _pairs(sql: Sql, finder: Finder, config: Config, fresh: Sequence[Observation]) -> Pairs:
    askable = await lineage.consented(sql, (o.id for o in fresh)) if config.model.provider != "none" else ()
    known: dict[int | None, list[Observation]] = {}
    pairs: Pairs = {}
    for observation in fresh:
        is_stated = contradictions.is_stated(observation)
        if not (is_stated or observation.id in askable):
            continue
        near: dict[int, tuple[Observation, float]] = {}
        if is_stated or observation.type in CHOICES:
            project_id = observation.project_id
            if project_id not in known:
                known[project_id] = await lineage.once_true(sql, project_id, CHOICES, MAX_COMPARED)
            near = {other.id: (other, 0.0) for other in known[project_id] if other.id != observation.id}
        hits = await finder.neighbours(observation, limit=NEIGHBOURS)
        near |= {hit.observation.id: (hit.observation, hit.similarity) for hit in hits}
        pairs |= _paired(observation, list(near.values()), may_ask=observation.id in askable)
    return pairs


async def _offer_as_global(tx: Sql, observation: Observation) -> None:
    """Asks whether a preference is global, if it sounds so or is repeated elsewhere. Only the user decides that."""
    if observation.closure or preferences.names_its_project(observation):
        return
    same = [o for o in await lineage.preferences(tx, MAX_COMPARED) if contradictions.say_the_same(observation, o)]
    if any(other.project_id is None for other in same):
        return
    if preferences.is_general(observation.text):
        await review.file(tx, ReviewKind.GLOBAL, observation.id)
    elif len({other.project_id for other in same}) > 1:
        for other in same:
            if not preferences.names_its_project(other):
                await review.file(tx, ReviewKind.GLOBAL, other.id)


def _was_true(observation: Observation) -> bool:
    return observation.closure is None or observation.closure.ending is Ending.SUPERSEDED


def _paired(observation: Observation, near: list[tuple[Observation, float]], *, may_ask: bool) -> Pairs:
    suspected, similar = [], {}
    for other, similarity in sorted(near, key=lambda entry: abs(entry[0].valid_from - observation.valid_from)):
        earlier, later = in_order(observation, other)
        if (earlier.origin and later.origin) or not contradictions.may_overrule(earlier, later):
            continue
        least = CHOICES_WORTH_ASKING if earlier.type in CHOICES and later.type in CHOICES else WORTH_ASKING
        # "We moved to B" need have nothing in common with "We use A".
        is_worth_asking = similarity >= least or contradictions.announces_a_change(earlier, later)
        # A later turn may disprove an earlier one's theory, so only lessons from the same events are spared.
        are_siblings = not set(earlier.evidence).isdisjoint(later.evidence)
        if contradictions.is_suspected(earlier, later, similarity):
            suspected.append((earlier.id, later.id))
        elif may_ask and is_worth_asking and not are_siblings:
            similar[earlier.id, later.id] = similarity
    pairs: Pairs = dict.fromkeys(suspected[:MAX_PAIRS], "open")
    pairs.update((pair, "unlikely") for pair in sorted(similar, key=lambda pair: -similar[pair])[:MAX_PAIRS])
    return pairs


async def _follow_successors(editor: Editor, fresh: Sequence[Observation]) -> None:
    """A distiller may reword or withdraw an observation that had taken others' place."""
    distilled = [o.uid for o in fresh if not o.source.outranks(Source.MODEL) and o.project_id and not o.origin]
    before: dict[str, list[Observation]] = {}
    for observation in await lineage.predecessors(editor.tx, distilled):
        if observation.closure:
            before.setdefault(observation.closure.successor, []).append(observation)
    for uid, found in before.items():
        successor = await observations.by_uid(editor.tx, uid)
        if successor and successor.closure and successor.closure.ending is Ending.WITHDRAWN:
            for observation in found:
                if observation.closure and not observation.closure.source.outranks(Source.MODEL):
                    await editor.reopen(observation)
        elif successor and successor.closure is None:
            if merged := list(filter(is_merged, found)):
                successor = await duplicates.absorb(editor, successor, merged)
            titles = (o.title for o in found if o not in merged and o.project_id == successor.project_id)
            await editor.save(replace(successor, cues=tuple(dict.fromkeys((*successor.cues, *titles)))), "supersedes")


async def _close_dead_ends(editor: Editor, fresh: Sequence[Observation]) -> None:
    """Those whose very edits fixed the same failure later. Only pairs that have the same words are read."""
    ids = {o.id for o in fresh}
    places = {(o.project_id, c.path) for o in fresh if o.type is ObservationType.BUGFIX for c in o.citations if c.lines}
    places |= {(o.project_id, e.path) for o in fresh if o.type is ObservationType.DEAD_END for e in o.undone[:1]}
    for project_id, path in sorted(places, key=str):
        dropped, written = await lineage.code_in(editor.tx, project_id, path, MAX_COMPARED)
        fixes_with: defaultdict[str, set[int]] = defaultdict(set)
        for number, text in written:
            for token in lines.tokens(text):
                fixes_with[token].add(number)
        pairs = {
            (number, fix)
            for number, text in dropped
            if lines.weight(text) >= MIN_EDIT_WEIGHT
            for fix in set.intersection(*sorted((fixes_with[token] for token in lines.tokens(text)), key=len))
            if number in ids or fix in ids
        }
        for pair in sorted(pairs):
            dead_end, fix = await observations.get(editor.tx, EVERYWHERE, pair)
            if dead_end.closure or not _now_works(dead_end, fix):
                continue
            if is_protected(dead_end) or dead_end.origin or fix.origin:
                await review.file(editor.tx, ReviewKind.CONTRADICTION, dead_end.id, fix.id)
            else:
                await editor.supersede(dead_end, fix, "The same change worked later.")


def _now_works(dead_end: Observation, fix: Observation) -> bool:
    if dead_end.backing is not Backing.UNDO or not contradictions.may_overrule(dead_end, fix):
        return False
    if dead_end.signatures and fix.signatures and set(dead_end.signatures).isdisjoint(fix.signatures):
        return False
    return all(
        any(cited.path == edit.path and lines.holds(edit.added, cited.lines) for cited in fix.citations)
        for edit in dead_end.undone
        if lines.weight(edit.added) >= MIN_EDIT_WEIGHT
    )
