"""Words a hand-over, in at most `HANDOVER_TOKENS`."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from observer.distill.rules import english, prose
from observer.recall.handover import progress
from observer.recall.handover.progress import Turn
from observer.recall.injection.items import size
from observer.recall.render import clip, one_line
from observer.records.events import PLAN, Action, Event, Kind, Outcome
from observer.records.sessions import Recap, Session
from observer.records.times import to_iso
from observer.records.wording import counted, listed

HANDOVER_TOKENS = 800
SHORT_REQUEST = 20  # bytes; "yes, go on" says nothing alone
MAX_REQUESTS = 3  # between the first and the latest
MAX_FILES = 8
MAX_STEPS = 5

_MARKUP = re.compile(r"^(?:>> ?|#+ |```\w*$|[-|: ]{3,}$)|(?<!/)\*\*(?!/)", re.M)
_STEP = re.compile(r"^#{2,4} +((?:step|task|phase|part)? ?\d+\w?[.:) ].+)\n((?:(?!#{2,4} ).*\n?)*)", re.M | re.I)
_LEAVES = re.compile(
    r"\b(?:next steps?|remain(?:s|ing)|still (?:needs?|fail\w*)|not yet|ready to|let me know|want me to|if you(?:'d)? "
    r"(?:want|like)|you(?:'ll| will| may)? (?:need|want) to|you can now|try (?:it|again)|please)\b"
    r"|下一步|接下來|接下来",
    re.I,
)


@dataclass(frozen=True, slots=True, kw_only=True)
class Work:
    """A session, as far as an agent may be told of it."""

    session: Session
    events: Sequence[Event]  # after those of the sessions that it carried on
    dead_ends: Sequence[str] = ()
    carried_on: Sequence[Session] = ()

    @property
    def is_unfinished(self) -> bool:
        turns, standing = progress.turns(self.events), self.session.standing
        broke_off = any(not turn.answer for turn in turns[-1:])
        return bool(broke_off or standing.left_open or standing.next_step or progress.open_todos(turns))


def hand_over(work: Work, tree: Sequence[str] = (), closing: Sequence[str] = ()) -> list[str]:
    """`tree` describes the working tree. All parts shrink together, so that none is lost."""
    session, turns = work.session, progress.turns(work.events)
    who = clip(f"{session.agent} session {session.id[:13]}", 50)
    branch = f" on branch {clip(session.branch, 60)}" if session.branch not in ("", "HEAD") else ""
    heading = f"Hand-over from {who}{branch}, last active {to_iso(session.last_at)[:16]} UTC."
    parts = [part for part in _parts(work, turns) if part[1]] + [("Working tree now", line, 300) for line in tree]
    scale = 2.0
    while True:
        lines = [heading, *(f"{label}: {_ends(text, int(room * scale))}" for label, text, room in parts), *closing]
        if size(lines) <= HANDOVER_TOKENS or scale < 0.1:
            return lines
        scale *= 0.93


def _parts(work: Work, turns: Sequence[Turn]) -> Iterator[tuple[str, str, int]]:
    """Each with its label, and its claim to room in characters."""
    session, events = work.session, work.events
    recap, standing = session.summary.recap or Recap(), session.standing
    is_current = standing is session.summary.recap
    *earlier, last = turns or [Turn()]
    yield "Goal", recap.goal or ("" if turns else session.title), 250
    asked = [turn for turn in earlier if turn.request]
    between = [turn for turn in asked[1:] if len(turn.request.encode()) > SHORT_REQUEST or turn is earlier[-1]]
    shown = [] if is_current else [*asked[:1], *between[-MAX_REQUESTS:]]
    for turn in shown:
        is_open = turn is earlier[-1] and not turn.answer  # the latest request came while this one was worked on
        room = 450 if is_open else 260 if turn is asked[0] else 150
        yield "First request" if turn is asked[0] else "Later request", _request(turn), room
        if turn is not earlier[-1] and turn.answer:
            yield "  Answered", turn.answer, 170
    if earlier and earlier[-1].remarks and not (is_current and last.answer):
        label = "  Answered" if shown and earlier[-1].answer else "Before the latest request, the agent said"
        yield label, earlier[-1].remarks[-1], 300 if last.answer else 500
    yield "Latest request", _request(last), 450
    quoted = " ".join(turn.request[:150] for turn in shown)
    stated = [clip(each, 160) for each in progress.constraints(earlier) if each not in quoted]
    yield "The user's constraints", " | ".join(recap.constraints or stated[-3:]), 250

    unsettled = turns[-1:] if earlier and earlier[-1].answer else turns[-3:]
    if last.answer:  # a plan that was carried out is told by the answer
        unsettled = [] if progress.edited(last.events) else [replace(last, request="")]
    if plan := next(filter(None, map(progress.plan, reversed(unsettled))), ""):
        yield "Plan", _outline(plan), 600
    todos = progress.open_todos(turns)
    for state in dict.fromkeys(todos.values()):
        items = "; ".join(text for text in todos if todos[text] == state)
        yield f"To-do list, marked {clip(state, 12)}", items, 150 if state == "completed" else 250

    if session.summary.recap or not turns:
        yield "Done" if is_current else "Done earlier", " | ".join(recap.done or standing.done), 550
    yield "Commits made", "; ".join(clip(each, 80) for each in progress.commits(events)[-3:]), 200
    now = progress.edited(last.events)
    yield "Edited for the latest request", listed(now, MAX_FILES), 220
    yield "Edited before", listed([path for path in progress.edited(events) if path not in now], MAX_FILES), 130
    yield "Did not work", " | ".join(work.dead_ends[-2:]), 200
    yield "Last check", progress.last_check([event for turn in turns[-2:] for event in turn.events]), 200
    if last.answer:
        yield "Last answer", last.answer, 450 if is_current else 1000
    else:
        yield "Progress", " → ".join(_ends(text, 400) for text in last.remarks[-MAX_STEPS:]), 600
        calls = [_call(call, is_last=call is last.calls[-1]) for call in last.calls[-3:]]
        yield "Last calls", " → ".join(calls), 380
    if is_current or not turns:
        yield "Open", " | ".join(standing.left_open), 300
    yield "Next step", standing.next_step or (_next_step(last, todos) if turns else ""), 400


def _next_step(last: Turn, todos: dict[str, str]) -> str:
    if not last.events:
        return "Take up the latest request. Nothing was done for it yet."
    if last.events[-1].outcome is Outcome.REJECTED:
        return "The user stopped the last call. Ask what they want changed before going on with the latest request."
    if last.answer:
        return _after_answer(last)
    if any(event.tool == PLAN for event in last.events[-2:]):
        return "Carry out the plan, once the user agrees to it."
    steps = ["It broke off mid-turn, so the latest request is still to be finished and answered."]
    if last.remarks and (said := prose.sentences(last.remarks[-1])):
        since = next(n for n, event in enumerate(reversed(last.events)) if event.kind is Kind.MESSAGE)
        calls = f", and {counted(since, 'call')} followed" if since else ""
        steps.append(f"It last said “{clip(' '.join(said[-2:]), 220)}”{calls}. Go on from there.")
    if last.events[-1].outcome is Outcome.FAILED:
        steps.append("Its last call failed: deal with that first.")
    if set(todos.values()) & {"pending", "in_progress"}:
        steps.append("Then do the rest of the to-do list.")
    if progress.edited(last.events[-4:]):
        steps.append("Check the edits so far against the request, make the rest, and run the checks.")
    elif all(call.action in (Action.READ, Action.SEARCH, Action.FETCH) for call in last.calls):
        steps.append("Nothing was edited for it yet.")
    return " ".join(steps)


def _after_answer(last: Turn) -> str:
    ending = prose.sentences(last.answer)[-5:]
    if questions := [each for each in ending if each.endswith(("?", "？"))]:
        return f"Get the user's reply to the last answer: {' '.join(questions)}"
    if not last.closed and ending and english.NEXT_STEP.match(ending[-1]):
        return f"It stopped after saying “{ending[-1]}” Go on from there."
    if left := [each for each in ending if _LEAVES.search(each)]:
        return f"The latest request was answered. Take up with the user what the answer leaves: {' '.join(left[-2:])}"
    return "The latest request was answered. Tell the user where things stand, and ask what is next."


def _request(turn: Turn) -> str:
    """Of a plan that it hands over, only the opening."""
    plan = progress.plan(Turn(turn.request))
    typed = turn.request.partition("\n>")[0]
    return f"{typed.strip()}. {prose.joined(prose.sentences(plan), 250)}" if plan else turn.request


def _outline(plan: str) -> str:
    """Its numbered steps with how each begins, or else the plan from its second section on."""
    steps = _STEP.findall(plan)
    if len(steps) > 1:
        return " ".join(f"{title}: {clip(_MARKUP.sub('', body), 900 // len(steps))}" for title, body in steps)
    return plan[max(0, plan.find("\n#", 20)) :][:1500]


def _call(call: Event, *, is_last: bool) -> str:
    is_about_files = call.action in (Action.EDIT, Action.READ) and call.files
    what = ", ".join(call.files) if is_about_files else call.input if call.action is Action.SHELL else ""
    result = progress.result(call if is_last or call.outcome is Outcome.FAILED else replace(call, text=""))
    return f"{call.tool} {clip(what or call.intent or call.input, 100)} ({result})"


def _ends(text: str, room: int) -> str:
    """On one line. A long text loses its middle: its point comes first, and what it asks for last."""
    line = one_line(_MARKUP.sub("", text))
    if len(line) <= room:
        return line
    tail = line[len(line) - room * 2 // 5 :]
    return f"{one_line(line, room * 3 // 5)} {tail.partition(' ')[2] if ' ' in tail[:80] else tail}"
