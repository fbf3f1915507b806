"""Asks the model about pairs of observations, many in one call and each pair once.

It sees only observations that the user consented to. It can choose among three relations and writes no text. The user
decides about what they wrote or pinned, and about a stated choice where the model is unsure. Other doubts keep both.
"""

import json
from collections import Counter
from collections.abc import Sequence

from observer.distill.llm import routes
from observer.distill.llm.calls import BadReply, Route, Unavailable
from observer.distill.llm.gate import Gate
from observer.distill.llm.prompts import load_prompt
from observer.records.codec import Json
from observer.records.filters import EVERYWHERE
from observer.records.observations import MAX_TEXT, Observation, ObservationType, Source
from observer.records.schemas import list_of, object_of
from observer.records.times import to_day
from observer.store import lineage, observations, review, runs
from observer.store.database import Database
from observer.store.review import Question
from observer.store.writer import Editor, is_merged, is_protected
from observer.upkeep import contradictions, duplicates

PAIRS_PER_CALL = 12
SAME_WORDS = 0.15  # below this share of words in common, observations are not merged whatever the model says

_SCHEMA = object_of(
    verdicts=list_of(
        object_of(
            pair={"type": "integer"},
            relation={"type": "string", "enum": ["supersedes", "duplicate", "compatible"]},
            sure={"type": "boolean"},
        )
    )
)


def shown(observation: Observation) -> Json:
    """An observation as a model is shown it."""
    return {
        "date": to_day(observation.valid_from),
        "type": observation.type.value,
        "text": observation.text[:MAX_TEXT],
        **({"files": observation.files[:5]} if observation.files else {}),
    }


async def askable(db: Database, gate: Gate, states: Sequence[review.State]) -> list[tuple[Question, Route]]:
    if not gate.enabled:
        return []
    questions = await review.unjudged(db.read, states)
    consented = await lineage.consented(db.read, (n for q in questions for n in q.pair))
    questions = [q for q in questions if consented.issuperset(q.pair)]
    permitted = {number for number in {q.project_id for q in questions} if await gate.permits(number)}
    routed = [
        (q, await routes.of_observations(db.read, gate.model, q.pair)) for q in questions if q.project_id in permitted
    ]
    return [(question, route) for question, route in routed if route]


async def step(db: Database, gate: Gate, states: Sequence[review.State], run_id: int | None = None) -> Counter[str]:
    """One call, about one project. Counts what came of it; empty if there was nothing to ask or nobody to ask."""
    unjudged = [] if gate.opens_at else await askable(db, gate, states)
    if not (waiting := [(q, route) for q, route in unjudged if gate.is_open(route.agent)]):
        return Counter()
    first, route = waiting[0]
    questions = [q for q, its in waiting if (q.project_id, its) == (first.project_id, route)][:PAIRS_PER_CALL]
    ids = [number for question in questions for number in question.pair]
    found = {o.id: o for o in await observations.get(db.read, EVERYWHERE, ids)}
    if len(found) < len(set(ids)):
        return Counter()
    pairs = [
        {"pair": number, "earlier": shown(found[q.subject]), "later": shown(found[q.other or 0])}
        for number, q in enumerate(questions, 1)
    ]
    prompt, request = load_prompt("reconcile.md", db.home), json.dumps(pairs, ensure_ascii=False)
    try:
        reply = await gate.ask(prompt, request, _SCHEMA, project_id=first.project_id, purpose="reconcile", route=route)
    except Unavailable:  # the gate has reported why
        return Counter()
    except BadReply:  # asking again could cost for ever, and the user can still decide
        reply = {"verdicts": []}
    verdicts = {verdict["pair"]: verdict for verdict in reply["verdicts"]}
    counts = Counter(judged=len(questions))
    async with db.write() as tx:
        editor = Editor(tx, Source.MODEL, run_id)
        for number, question in enumerate(questions, 1):
            pair = await observations.get(tx, EVERYWHERE, question.pair)
            if len(pair) < 2 or not await review.is_undecided(tx, question.id):
                continue
            # Else it is asked again.
            if all(observation.text == found[observation.id].text for observation in pair):
                state, outcome = await _carry_out(editor, verdicts.get(number), *pair)
                await review.settle(tx, question.id, state or question.state)
                counts.update([outcome] if outcome else [])
    return counts


async def _carry_out(
    editor: Editor, verdict: Json | None, earlier: Observation, later: Observation
) -> tuple[review.State | None, str]:
    """The question's new state, if it has one, and what was done."""
    if verdict is None:
        return None, ""
    if verdict["relation"] == "supersedes":
        is_users = earlier.type is ObservationType.PREFERENCE and later.type is not ObservationType.PREFERENCE
        if is_users or is_protected(earlier):
            return "open", ""
        if not verdict["sure"]:
            return "open" if contradictions.is_stated(earlier) else None, ""
        is_closed_for_good = earlier.closure is not None and earlier.closure.source is not Source.MODEL
        if is_closed_for_good or is_merged(later) or not contradictions.may_overrule(earlier, later):
            return "rejected", ""
        await editor.supersede(earlier, later)
        return "accepted", "superseded"
    if not verdict["sure"]:
        return None, ""
    if verdict["relation"] == "duplicate" and await _may_merge(editor, earlier, later):
        await duplicates.merge(editor, [earlier, later])
        return "accepted", "merged"
    return "rejected", ""


async def _may_merge(editor: Editor, earlier: Observation, later: Observation) -> bool:
    """Only in a run, which can be undone."""
    return (
        editor.run_id is not None
        and duplicates.may_merge(earlier, later)
        and not (earlier.source is later.source is Source.USER)
        and duplicates.overlap(earlier, later) >= SAME_WORDS
        and not duplicates.name_different_things(earlier, later)
        and {earlier.id, later.id}.isdisjoint(await runs.undone_observations(editor.tx))
    )
