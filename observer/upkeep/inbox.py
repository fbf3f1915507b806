"""The review inbox: what observer will not decide alone. Nothing is written into a repository unless it is accepted."""

import asyncio
import time
from dataclasses import replace

from observer.capture.scope import locate
from observer.recall.staleness import citations
from observer.records.filters import EVERYWHERE, Scope
from observer.records.observations import Ending, Observation, Source
from observer.records.problems import NotFoundError, UsageError
from observer.records.review import ReviewItem, ReviewKind
from observer.store import lineage, observations, review
from observer.store.database import Database
from observer.store.review import Question
from observer.store.sql import Sql
from observer.store.writer import APPROVED, Editor, is_untrusted
from observer.upkeep import contradictions, instructions, preferences, validity
from observer.upkeep.validity import CHECK_SECONDS

CHECKED_OBSERVATIONS = 500  # the user's newest are held against the working tree
MAX_ITEMS = 500
MAX_PREFERENCES = 300


async def items(db: Database, scope: Scope) -> list[ReviewItem]:
    """By kind, the most pressing first."""
    # Any other stale observation is told as stale, and the agent that meets it can confirm or correct it.
    own = await lineage.vouched_for(db.read, scope.project_id, CHECKED_OBSERVATIONS)
    stale = {o.id: o for o in await asyncio.to_thread(citations.check, own, scope.worktree, CHECK_SECONDS) if o.stale}
    async with db.write() as tx:
        for number in await lineage.held(tx, scope):
            await review.file(tx, ReviewKind.HELD, number)
        for observation in await observations.get(tx, scope, stale):
            await review.file(tx, ReviewKind.STALE, observation.id, revision=observation.revision)
    questions = sorted(await review.standing(db.read, scope), key=lambda q: list(ReviewKind).index(q.kind))
    general = [o for o in await lineage.preferences(db.read, MAX_PREFERENCES) if o.project_id is None]
    listed = []
    for question in questions:
        found = await observations.get(db.read, scope, reversed(question.pair))
        subject = found[-1] = stale.get(question.subject, found[-1])
        if question.kind is ReviewKind.STALE and not (subject.stale and subject.revision == question.revision):
            continue
        if question.kind is ReviewKind.GLOBAL:
            if any(contradictions.say_the_same(subject, other) for other in general):
                continue
            general.append(subject)  # asked once, though several projects have it
        listed.append(await _item(db.read, question, found))
        if len(listed) == MAX_ITEMS:
            break
    return listed


async def decide(db: Database, scope: Scope, item_id: int, *, accept: bool) -> str:
    """Does what the item said it would, and returns those words."""
    async with db.write() as tx:
        question = next(iter(await review.standing(tx, scope, item_id)), None)
        if question is None:
            raise NotFoundError(f"There is no item {item_id} to review in this project. `observer review` lists them.")
        item = await _item(tx, question, await observations.get(tx, scope, reversed(question.pair)))
        await _carry_out(Editor(tx, Source.USER), scope, question, item, accept)
        for settled in (question, *await _asked_with(tx, question, item.observations[-1])):
            await review.settle(tx, settled.id, "accepted" if accept else "rejected")
    return item.accepting if accept else item.rejecting


async def _asked_with(sql: Sql, question: Question, subject: Observation) -> list[Question]:
    """A preference that several projects have is asked about once, so one answer settles it for all of them."""
    if question.kind is not ReviewKind.GLOBAL:
        return []
    others = {q.subject: q for q in await review.standing(sql, EVERYWHERE) if q.kind is ReviewKind.GLOBAL}
    found = await observations.get(sql, EVERYWHERE, others)
    return [others[observation.id] for observation in found if contradictions.say_the_same(subject, observation)]


async def _item(sql: Sql, question: Question, found: list[Observation]) -> ReviewItem:
    """The subject comes last in `found`."""
    subject, name, draft, target = found[-1], f"#{question.subject}", "", ""
    match question.kind:
        case ReviewKind.CONTRADICTION:
            later = f"#{question.other}"
            words = f"Does {later} replace {name}?", f"Close {name} in favour of {later}.", "Keep both."
        case ReviewKind.CONFLICT:
            losing = await observations.revision(sql, question.revision)
            closure = losing and losing.state.closure
            draft = losing.state.text if losing else ""
            draft += f"\nClosed as {closure.ending}. {closure.reason}" if closure else ""
            words = f"{name} was changed in two places. Use this other version?", "Use the other version.", "Keep it."
        case ReviewKind.CLOSED:
            words = f"An agent closed {name}, which was yours. Was it right?", "Leave it closed.", f"Reopen {name}."
        case ReviewKind.HELD:
            words = f"May {name} be recalled?", f"Recall {name} from now on.", f"Close {name}."
        case ReviewKind.REWORDED:
            proposal = await observations.revision(sql, question.revision)
            draft = "\n".join(filter(None, (proposal.state.text, proposal.state.symptom))) if proposal else ""
            words = f"There are new words for {name}. Use them?", "Use the new words.", "Keep the old ones."
        case ReviewKind.GLOBAL:
            words = f"Does {name} hold in all your projects?", "Make it global.", "Keep it in its project."
        case ReviewKind.RECURRING:
            target, draft = instructions.draft(subject)
            words = f"{name} keeps being learned. Put it in {target}?", f"Write it to {target}.", "Write nothing."
        case ReviewKind.STALE:
            words = f"The code behind {name} has changed. Is it out of date?", f"Close {name}.", f"Keep {name} active."
    return ReviewItem(
        id=question.id,
        kind=question.kind,
        observations=tuple(found),
        question=words[0],
        accepting=words[1],
        rejecting=words[2],
        draft=draft,
        target=target,
        filed_at=question.filed_at,
    )


async def _carry_out(editor: Editor, scope: Scope, question: Question, item: ReviewItem, accept: bool) -> None:
    """An answer that has no case here leaves things as they are."""
    subject, other = item.observations[-1], await observations.revision(editor.tx, question.revision)
    match question.kind:
        case ReviewKind.CONTRADICTION if accept:
            await editor.supersede(subject, item.observations[0])
        case ReviewKind.CONFLICT if accept and other:
            chosen = replace(subject, **other.state.wording(), source=Source.USER, closure=other.state.closure)
            await editor.save(replace(chosen, type=subject.type) if is_untrusted(subject) else chosen, "chosen")
        case ReviewKind.CLOSED if not accept:
            await editor.reopen(subject)
        case ReviewKind.HELD if accept:
            await editor.save(replace(subject, held=False), APPROVED)
        case ReviewKind.HELD:
            await editor.close(subject, Ending.INVALID, subject.valid_from, "Rejected in review.")
        case ReviewKind.REWORDED if accept and other:
            reworded = replace(subject, **other.state.wording(), source=other.state.source)
            evidence = tuple(dict.fromkeys((*subject.evidence, *reworded.evidence)))
            await editor.save(replace(reworded, evidence=evidence), APPROVED)
        case ReviewKind.GLOBAL if accept:
            await preferences.promote(editor, replace(subject, held=False))
        case ReviewKind.RECURRING if accept:
            await asyncio.to_thread(instructions.write, _worktree_of(subject, scope), item.target, item.draft)
        case ReviewKind.STALE if accept:
            commit = locate(_worktree_of(subject, scope)).commit
            await editor.close(subject, Ending.INVALID, time.time(), "The code that it cites changed.", commit=commit)
        case ReviewKind.STALE:
            await validity.confirm(editor, subject, _worktree_of(subject, scope))


def _worktree_of(observation: Observation, scope: Scope) -> str:
    if worktree := (observation.project_id == scope.project_id and scope.worktree) or observation.project:
        return worktree
    raise UsageError(f"Observation {observation.id} is global, so it has no repository. Reject this item.")
