"""Checks a claim against the events. The model supplies only words: files, dates, signatures, citations and the proof
that an attempt was dropped all come from the events that it cites.
"""

import re
from collections.abc import Sequence
from dataclasses import replace

from observer.distill.citations import cite, is_inside
from observer.distill.model.reply import Claim
from observer.distill.model.request import Excerpt
from observer.distill.model.undoing import fates, with_reworkings
from observer.records import failures, obstacles
from observer.records.checks import check_key
from observer.records.events import Action, Event, Kind, Outcome
from observer.records.observations import MAX_TEXT, MAX_TITLE, Attempt, Backing, Draft, ObservationType
from observer.records.sessions import Recap

MAX_WHY = 450
MAX_PHRASE = 220
MAX_ITEMS = 5
MAX_RECAP_ITEM = 320
MAX_DONE = 8
MAX_FILES = 8
MAX_UNDONE = 6
QUOTE_SHARE = 0.8  # of a quote's words must be the user's; models mend typos as they copy

_PATH = re.compile(r"(?<![\w/.-])(?:[\w.-]+/)+[\w-]+\.[A-Za-z]{1,5}\b", re.ASCII)
_COMMIT = re.compile(r"\b(?=[a-f]*\d)(?=\d*[a-f])[0-9a-f]{7,40}\b")
_WORD = re.compile(r"[a-z0-9]+|[^\W_]")
_BY_THE_USER = re.compile(r"\buser(?:'s)? (?:want|prefer|decid|decision|chose|ask|said|requir|insist)", re.IGNORECASE)
_WRITES = re.compile(r"\b(?:sed|perl) +(?:-\w+ +)*-\w*i\b|\bgit apply\b|\.write(?:_text)?\(|\b(?:cat|tee)\b[^|;]*>")
_ABOUT_FAILURES = (ObservationType.BUGFIX, ObservationType.DEAD_END, ObservationType.DISCOVERY)


def ground(claim: Claim, excerpt: Excerpt, *, edited_earlier: bool = False) -> Draft | None:
    """None if the events do not bear the claim out. `edited_earlier`: rules saw its edit before this excerpt."""
    events = excerpt.events
    positions = set(claim.evidence)
    quoted = quoted_at(claim, events)
    if quoted is not None:
        positions.add(quoted)
    if claim.type is ObservationType.BUGFIX:
        fix = _fix(events, claim.evidence)
        if not (fix or edited_earlier) or (fix and _fails_again(events, claim.evidence, fix[-1])):
            return None
        positions.update(fix)
    cited = [events[position] for position in sorted(positions)]
    if not _has_a_speaker(claim, cited, quoted is not None) or invents(f"{claim.title} {claim.why}", excerpt):
        return None
    failed = [event for event in cited if _shows_a_failure(event)] if claim.type in _ABOUT_FAILURES else []
    draft = Draft(
        type=claim.type,
        title=claim.title,
        why=claim.why,
        facts=tuple(fact for fact in claim.facts if not invents(fact, excerpt)),
        tried=tuple(tried for tried in claim.tried if not invents(f"{tried.what} {tried.outcome}", excerpt)),
        cues=claim.questions,
        evidence=tuple(event.uid for event in cited),
        valid_from=max(event.at for event in cited),
        symptom=failures.symptom(failed[0].text) if failed else "",
        signatures=tuple(dict.fromkeys(found for event in failed for found in obstacles.signatures(event))),
    )
    return _with_code(draft, events, sorted(positions), quoted)


def fit(draft: Draft) -> Draft:
    """Cuts the wording to the size of an observation. Redact first."""
    draft = replace(
        draft,
        title=_cut(draft.title, MAX_TITLE - 1),
        why=_cut(draft.why, MAX_WHY),
        facts=tuple(_cut(fact, MAX_PHRASE) for fact in draft.facts[:MAX_ITEMS]),
        tried=tuple(Attempt(_cut(a.what, MAX_PHRASE), _cut(a.outcome, MAX_PHRASE)) for a in draft.tried[:MAX_ITEMS]),
        cues=tuple(_cut(cue, MAX_PHRASE) for cue in draft.cues[:MAX_ITEMS]),
    )
    while len(draft.text) > MAX_TEXT:
        draft = replace(draft, facts=draft.facts[:-1]) if draft.facts else replace(draft, tried=draft.tried[:-1])
    return draft


def fit_recap(recap: Recap) -> Recap:
    """Cuts it to the size of a hand-over. Redact first."""
    recap = recap.reworded(lambda text: _cut(text, MAX_RECAP_ITEM))
    return replace(
        recap,
        constraints=recap.constraints[:MAX_ITEMS],
        done=recap.done[-MAX_DONE:],
        left_open=recap.left_open[:MAX_ITEMS],
    )


def _with_code(draft: Draft, events: Sequence[Event], positions: list[int], quoted: int | None) -> Draft:
    standing, undone = fates(events, positions)
    touched = [path for position in positions for path in events[position].files]
    if draft.type is ObservationType.PREFERENCE:  # it holds whatever becomes of the code that prompted it
        return draft
    if draft.type is not ObservationType.DEAD_END:
        files = _inside([edit.path for edit in standing] or touched)
        return replace(draft, files=files, citations=cite(with_reworkings(events, standing), undone=False))
    refused = any(events[position].outcome is Outcome.REJECTED for position in positions)
    objected = refused or (quoted is not None and any(events[at].edits for at in positions if at < quoted))
    return replace(
        draft,
        files=_inside([edit.path for edit in undone or standing] or touched),
        citations=cite(undone, undone=True),
        undone=tuple(undone[:MAX_UNDONE]),
        backing=Backing.UNDO if undone else Backing.OBJECTION if objected else None,
    )


def _fix(events: Sequence[Event], evidence: Sequence[int]) -> list[int]:
    """The cited events whose change stayed, or else such events between the cited ones."""

    def stays(position: int) -> bool:
        event = events[position]
        if event.edits:
            return bool(fates(events, [position])[0])
        writes = event.action is Action.EDIT or (event.action is Action.SHELL and bool(_WRITES.search(event.input)))
        return writes and event.outcome is Outcome.OK

    return list(filter(stays, evidence)) or list(filter(stays, range(evidence[0], evidence[-1])))[-MAX_ITEMS:]


def _fails_again(events: Sequence[Event], evidence: Sequence[int], fixed_at: int) -> bool:
    """Whether a check that showed the fault is failing at the end. Once it has passed, only the same error counts."""
    turn = max((at for at in range(evidence[0] + 1) if events[at].kind is Kind.PROMPT), default=0)
    runs: dict[str, list[int]] = {}
    for position, event in enumerate(events):
        ran = event.action is Action.SHELL and event.outcome in (Outcome.OK, Outcome.FAILED)
        if ran and (check := check_key(event.input)):
            runs.setdefault(check, []).append(position)
    for positions in runs.values():
        last = events[positions[-1]]
        if positions[-1] < fixed_at or last.outcome is Outcome.OK:
            continue
        before = [at for at in positions if turn <= at < fixed_at and events[at].outcome is Outcome.FAILED]
        passed = any(at > fixed_at and events[at].outcome is Outcome.OK for at in positions)
        errors = set(failures.signatures(last.text))
        if (before and not passed) or any(errors & set(failures.signatures(events[at].text)) for at in before):
            return True
    return False


def _has_a_speaker(claim: Claim, cited: Sequence[Event], quoted: bool) -> bool:
    """What a page or a tool's output says is nobody's decision."""
    if claim.type is ObservationType.PREFERENCE:
        return quoted
    if claim.type is not ObservationType.DECISION or quoted:
        return True
    if claim.quote or (_BY_THE_USER.search(f"{claim.title} {claim.why}") and not any(map(_is_the_users, cited))):
        return False
    return any(event.kind is Kind.MESSAGE or event.edits for event in cited)


def quoted_at(claim: Claim, events: Sequence[Event]) -> int | None:
    words = _WORD.findall(claim.quote.lower())
    for position in [*claim.evidence, *range(len(events))] if words else ():
        if _is_the_users(events[position]):
            said = set(_WORD.findall(events[position].text.lower()))
            if sum(word in said for word in words) >= QUOTE_SHARE * len(words):
                return position
    return None


def _is_the_users(event: Event) -> bool:
    return event.kind is Kind.PROMPT or event.outcome is Outcome.REJECTED


def _shows_a_failure(event: Event) -> bool:
    pasted = event.kind is Kind.PROMPT and bool(failures.signatures(event.text))
    return pasted or (event.outcome is Outcome.FAILED and event.action is Action.SHELL)


def invents(text: str, excerpt: Excerpt) -> bool:
    """Whether it names a path or a commit that the session never did."""
    names = [part for path in _PATH.findall(text) for part in path.split("/")] + _COMMIT.findall(text)
    return any(name.lower() not in excerpt.known for name in names)


def _inside(paths: Sequence[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(filter(is_inside, paths)))[:MAX_FILES]


def _cut(text: str, limit: int) -> str:
    if len(text) <= limit:
        return text
    words = text[:limit].rpartition(" ")[0]
    return f"{(words if len(words) > limit * 0.6 else text[: limit - 1]).rstrip(' ,;:')}…"
