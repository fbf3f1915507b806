"""Words what is injected. Every item carries its id, date, agent and source, and its text cannot start another."""

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass, replace
from typing import NamedTuple

from observer.recall.injection.dead_ends import is_dead_end, is_listed_in
from observer.recall.render import clip, how_to_settle, quote
from observer.recall.told import signature
from observer.records.observations import Observation, ObservationType
from observer.records.sessions import Session
from observer.records.times import to_day
from observer.records.tokens import count_tokens
from observer.store.injections import Form, Nudge, Occasion

MarkStale = Callable[[Sequence[Observation]], Awaitable[list[Observation]]]


class Detail(NamedTuple):
    """How much of an observation is told: lengths in letters, and counts."""

    why: int
    attempt: int
    attempts: int
    facts: int


DETAILS = (Detail(700, 320, 5, 3), Detail(420, 200, 4, 1), Detail(260, 130, 3, 0))
# Only where not even one observation fits otherwise. The last is for scripts whose letters take many tokens.
BRIEFEST = (Detail(140, 70, 2, 0), Detail(60, 40, 1, 0))


@dataclass(frozen=True, slots=True)
class Item:
    observation: Observation
    reason: str  # why it was chosen; it holds nothing of the prompt or call that the observation does not
    form: Form = Form.WHOLE
    remark: str = ""  # what observer adds about it


@dataclass(frozen=True, slots=True)
class Page:
    """What is about to be injected, before it is quoted."""

    occasion: Occasion
    lines: Sequence[str] = ()
    items: Sequence[Item] = ()
    sessions: Sequence[Session] = ()
    notice: str = ""
    nudge: Nudge | None = None


def size(lines: Sequence[str]) -> int:
    """In tokens, as it will be delivered."""
    return count_tokens(quote("\n".join(lines)))


def fit(occasion: Occasion, heading: str, items: Sequence[Item], budget: int) -> Page:
    """As many of the items as fit, best first, in as much detail as they then allow."""
    for count in range(len(items), 0, -1):
        for detail in DETAILS if count > 1 else (*DETAILS, *BRIEFEST):
            lines = [heading]
            for item in items[:count]:
                lines.append(tell(item, detail, above=" ".join(lines)))
            if size(lines) <= budget:
                return Page(occasion, lines, items[:count])
    return Page(occasion)


def announce(page: Page, news: str, *, covering: Sequence[Observation] = ()) -> Page:
    """Adds the line for the user, and notes which of these dead ends the page tells as attempts of its observations."""
    if not page.items:
        return page
    told = {item.observation.id: item.observation for item in page.items}
    covered = {
        o.id: Item(o, f"told as an attempt of #{observation.id}", Form.COVERED)
        for o in covering
        for observation in told.values()
        if o.id not in told and is_listed_in(o, observation)
    }
    first, more = page.items[0].observation, f" and {len(told) - 1} more" if len(told) > 1 else ""
    notice = f"observer: {news}: #{first.id} {clip(first.title, 70)}{more}"
    return replace(page, items=[*page.items, *covered.values()], notice=notice)


def tell(item: Item, detail: Detail, *, above: str = "") -> str:
    """Leaves out what its own earlier lines have said, and the facts that stand `above` it."""
    o = item.observation
    lines = [headline(o)]
    if item.form is not Form.WHOLE:
        return lines[0]

    def is_new(text: str, besides: str = "") -> bool:
        return _plain(clip(text, 100)) not in _plain(" ".join([besides, *lines]))

    if o.why and _plain(o.why) not in _plain(lines[0]):
        lines.append(f"  {'Cause' if o.type is ObservationType.BUGFIX else 'Why'}: {clip(o.why, detail.why)}")
    for attempt in o.tried[: detail.attempts]:
        # A dead end's title and reason often are its attempt.
        parts = [part for part in (attempt.what, attempt.outcome) if part and (is_new(part) or not is_dead_end(o))]
        if parts:
            told = " -> ".join(clip(part, detail.attempt // 2) for part in parts)
            lines.append(f"  {'Tried' if is_dead_end(o) else 'Did not work'}: {told}")
    if len(o.tried) > detail.attempts:
        lines.append(f"  ({len(o.tried) - detail.attempts} more attempts in the whole record)")
    facts = [fact for fact in o.facts if is_new(fact, above)]
    lines += [f"  {clip(fact, detail.attempt)}" for fact in facts[: max(detail.facts, 0 if o.why else 1)]]
    if any(map(is_new, o.files[:3])):
        lines.append(f"  Files: {clip(', '.join(o.files[:3]), detail.attempt)}")
    if o.stale and (advice := how_to_settle(o)):
        lines.append(f"  {advice}")
    if item.remark:
        lines.append(f"  {item.remark}")
    return "\n".join(lines)


def headline(o: Observation) -> str:
    origin = o.origin and f"from {o.origin.partition(':')[0]}"
    agent, author = signature(o)
    who = author if o.origin else ""
    marks = (to_day(o.valid_from), clip(agent, 20), o.source.value, clip(origin, 30), clip(who, 30))
    until = f" [until {to_day(o.until - 1)}]" if o.until else ""
    stale = f" [stale: {clip(o.stale, 120)}]" if o.stale else " [not checked]" if o.unchecked else ""
    return f"#{o.id} {o.type.value} ({', '.join(filter(None, marks))}): {clip(o.title, 160)}{until}{stale}"


def tell_session(session: Session, room: int, *, running: bool = False) -> str:
    """`room` is in letters, and is shared by what was done and what was left open.

    What a session that is `running` left open is its own to finish, and is not handed over.
    """
    standing = session.standing
    marks = ", ".join(filter(None, (clip(session.agent, 20), clip(session.branch, 40), clip(session.id[:8], 8))))
    marks += ", still running" if running else ""
    lines = [f"{to_day(session.last_at)} session ({marks}): {clip(session.title or session.summary.asked[0], 100)}"]
    count = max(1, room // 150)
    parts = [
        *(("So far" if running else "Done", text) for text in standing.done[-count:]),
        *(("Open", text) for text in standing.left_open[-1:] if not running),
    ]
    if room:
        lines += [f"  {label}: {clip(text, room // len(parts))}" for label, text in parts]
    return "\n".join(lines)


def is_worth_telling(session: Session) -> bool:
    return bool(session.title or session.summary.asked)


def _plain(text: str) -> str:
    return " ".join(text.lower().replace("`", "").split()).rstrip(".…")
