"""Writes what each event shows into the trail: where a piece of work begins, and which words explain it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass

from observer.distill.episodes import answers
from observer.distill.rules import attempts, english, explanations, findings, known_failures, prose, summary, traps
from observer.distill.rules.statements import statements
from observer.distill.trail import Explanation, Failure, Trail, Work
from observer.records import failures, messages
from observer.records.codec import digest, from_plain, to_plain
from observer.records.events import PLAN, Action, Event, Kind, Outcome
from observer.records.observations import Draft
from observer.records.sessions import Summary

MAX_REMARK = 300
MAX_ANSWER = 400
MAX_REPORT = 800
SAME_TERMS = 0.5

_COMMITTED = re.compile(r"^\[[^\]\n]{1,200} ([0-9a-f]{7,40})\] ", re.M)


@dataclass(frozen=True, slots=True)
class Distilled:
    observations: dict[str, Draft]  # a key that was given before is a revision, also if it was withdrawn in between
    withdrawn: tuple[str, ...]
    trail: Trail
    summary: Summary


def distill(events: Sequence[Event], trail: Trail, record: Summary) -> Distilled:
    """One episode of a thread, given the trail from the episode before it and the session's record so far."""
    before = _read_off(trail)
    trail = from_plain(Trail, to_plain(trail))
    final = {event.uid for event in answers(events)}
    drafts: dict[str, Draft | None] = {}
    for event in events:
        drafts |= _follow(trail, event, final=event.uid in final)
    drafts |= {key: draft for key, draft in _read_off(trail).items() if draft != before.get(key)}

    current = {key: draft for key, draft in drafts.items() if draft}
    earlier = {key: trail.told.pop(key) for key in drafts if key in trail.told}
    trail.told |= {key: draft.title for key, draft in current.items()}
    record = summary.with_observations(record, (draft.title for draft in current.values()), set(earlier.values()))
    if not any(event.subagent for event in events):
        record = summary.with_episode(record, events, trail)
    trail.trim()
    return Distilled(current, tuple(key for key in earlier if key not in current), trail, record)


def _read_off(trail: Trail) -> dict[str, Draft | None]:
    return {key: draft for work in trail.works for key, draft in findings.of(work).items()}


def _follow(trail: Trail, event: Event, *, final: bool) -> Mapping[str, Draft | None]:
    """Returns the observations that this event completes or withdraws by itself. The others are read off the trail."""
    if event.kind is Kind.PROMPT:
        _prompted(trail, event)
        return statements(event)
    if not trail.works:
        trail.works.append(Work(f"task:{event.uid}", evidence=[event.uid]))
    if event.tool == PLAN:
        trail.work.plan = explanations.planned(event)
    elif event.kind is Kind.MESSAGE:
        _said(trail, event, final=final)
        traps.remarked(trail, event)
        return known_failures.said(trail, event)
    elif event.kind is Kind.THOUGHT and len(event.text) <= MAX_REMARK:
        trail.remark = trail.remark or event.text
    elif event.outcome is Outcome.REJECTED:
        return statements(event)
    elif event.kind is Kind.CALL:
        return _called(trail, event)
    return {}


def _prompted(trail: Trail, prompt: Event) -> None:
    request, signatures = summary.gist(prompt.text), failures.signatures(prompt.text)
    symptom = failures.symptom(prompt.text) if signatures else request
    reported = Failure(prompt.uid, prompt.at, symptom, signatures, found=True)
    trail.remark, trail.last_failed = "", None
    if trail.works and (work := trail.work).attempts:
        is_known = any(attempts.is_same(each, reported) for each in work.failures)
        if is_known or english.STILL_FAILS.match(request):
            attempts.refuted(work, reported)
            return
    is_brief = not signatures and len(prompt.text) <= summary.MAX_ITEM  # "go on", "try the fixture"
    if is_brief and trail.works and any(each.found and each.check for each in trail.work.failing):
        return
    trail.works.append(
        Work(f"task:{prompt.uid}", request, failing=[reported] * bool(signatures), evidence=[prompt.uid])
    )
    if english.HANDS_OVER_PLAN.match(prompt.text):
        trail.work.plan = explanations.planned(prompt)
    elif not is_brief:
        trail.work.report = prose.shorten(" ".join(prompt.text[: 2 * MAX_REPORT].split()), MAX_REPORT)


def _said(trail: Trail, message: Event, *, final: bool) -> None:
    work, text = trail.work, message.text
    trail.remark = text[-MAX_REMARK:]
    if english.NO_GOOD.search(text) and not final:
        attempts.judged(work, next(filter(english.NO_GOOD.search, prose.sentences(text)), ""))
    if english.RETRACTS.search(text):
        for each in trail.works[-2:]:
            each.cause = each.cause if each.passed or each.commit else None
    if final:
        work.answer = summary.opening(text, MAX_ANSWER)
    work.recalled |= bool(english.RECALLS.search(text))
    # Once it has begun to edit, a remark is more likely about the agent's own new code than about the problem.
    if final or not findings.standing(work) or any(each.found for each in work.failing):
        checked = bool(work.passed or work.commit)
        cause = explanations.stated_cause(message, final=final, proved=bool(work.fixed), checked=checked)
        work.cause = cause if cause and (cause.title or not work.cause) else work.cause


def _called(trail: Trail, call: Event) -> Mapping[str, Draft | None]:
    trail.work.recalled |= call.action is Action.MEMORY
    trail.work.looked |= call.action is not Action.MEMORY
    trail.draft = explanations.drafted(call) or trail.draft
    if call.edits and call.outcome is not Outcome.FAILED:
        _take_up_cause(trail, call)
        attempts.edited(trail, call)
        _record_objection(trail, call)
        trail.setbacks = list(filter(traps.is_barred, trail.setbacks))
        trail.last_failed = None
    if call.action is Action.OTHER and call.outcome is Outcome.OK:
        return _wrote(trail, call, "")
    if call.action is not Action.SHELL or call.outcome is Outcome.UNKNOWN:
        return {}
    attempts.ran(trail, call)
    _record_objection(trail, call)
    found = traps.follow(trail, call)
    for work in trail.works:
        work.failing = [each for each in work.failing if all(each.event not in d.evidence for d in found.values())]
    committed = _COMMITTED.search(call.text)
    if committed or call.outcome is Outcome.OK:
        found |= _wrote(trail, call, committed[1] if committed else "")
    return {**known_failures.ran(trail, call), **found}


def _record_objection(trail: Trail, call: Event) -> None:
    """The user has asked for something to be taken out and said why, and this call does it."""
    work = trail.work
    for attempt in (attempt for earlier in trail.works[:-1] for attempt in earlier.attempts):
        if attempt.evidence[-1] == call.uid and english.REMOVES.match(work.request):
            attempt.objection = Explanation(work.evidence[0], call.at, prose.fitted(work.request), work.request)


def _take_up_cause(trail: Trail, call: Event) -> None:
    """A cause or a plan that comes in one turn and is acted on in the next makes one observation."""
    if len(trail.works) < 2 or trail.work.attempts or trail.work.cause or trail.work.plan:
        return
    before, work = trail.works[-2:]
    touched = " ".join(f"{edit.path} {edit.removed} {edit.added} {edit.context}" for edit in call.edits)
    words = before.cause or before.plan
    if words and not before.attempts and any(name in touched for name in prose.names(words.why)):
        before.failing += work.failing
        trail.works.pop()


def _wrote(trail: Trail, call: Event, commit: str) -> dict[str, Draft]:
    waiting = []
    if call.action is Action.SHELL and messages.commits(call.input):
        trail.edited = False
        waiting = [work for work in trail.works if any(not attempt.committed for attempt in work.attempts)]
        for work in waiting:
            work.commit = work.commit or commit
            for attempt in work.attempts:
                attempt.committed = True
    found = {}
    for message in messages.written(call, trail.draft):
        trail.draft = ""
        if not (words := explanations.explained(call, message)):
            for work in waiting:
                work.subject = work.subject or prose.fitted(message.partition("\n")[0])
            continue
        own = [work for work in waiting if not work.message and (len(waiting) == 1 or _tells_of(words, work.cause))]
        if own and findings.standing(own[0]):
            own[0].message = words
        elif not any(_tells_of(words, work.message) for work in trail.works) and words.title not in trail.told.values():
            found[f"wrote:{digest(words.title)}"] = findings.explained(words, waiting, commit)
    return found


def _tells_of(words: Explanation, other: Explanation | None) -> bool:
    if other is None:
        return False
    one, two = prose.terms(f"{words.title} {words.why}"), prose.terms(f"{other.title} {other.why}")
    return len(one & two) >= SAME_TERMS * min(len(one), len(two))
