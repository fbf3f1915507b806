"""Keeps a session's record up to date: what was asked, done, learned and left open. Its size is capped."""

from collections.abc import Iterable, Set
from dataclasses import replace

from observer.distill.note import Stance, Task, Topic
from observer.distill.rules import phrases, prose, titles, verdicts
from observer.records.observations import Draft, ObservationType
from observer.records.sessions import Summary

MAX_ITEMS = 8
MAX_OPEN = 3
MAX_ITEM = 160

_FIXED = "Fixed: "  # the title of a fix usually states what was wrong
_WORK = (ObservationType.BUGFIX, ObservationType.FEATURE, ObservationType.REFACTOR, ObservationType.CHANGE)


def with_lessons(summary: Summary, lessons: Iterable[Draft], outdated: set[str]) -> Summary:
    """`outdated` are the earlier titles of lessons that were revised or withdrawn."""
    drafts = list(lessons)
    gone = outdated | {draft.title for draft in drafts}
    done = [item for item in summary.done if item.removeprefix(_FIXED) not in gone]
    learned = [item for item in summary.learned if item not in gone]
    for draft in drafts:
        if draft.type is ObservationType.BUGFIX and not titles.tells_of_a_change(draft.title):
            done.append(_FIXED + draft.title)
        elif draft.type in _WORK or (draft.type is ObservationType.DECISION and draft.citations):
            done.append(draft.title)
        else:
            learned.append(draft.title)
    return replace(summary, done=_capped(done), learned=_capped(learned))


def with_tasks(summary: Summary, tasks: list[Task], events: Set[str]) -> Summary:
    """`tasks` are the main conversation's, the one in hand last. `events` are the uids of this episode."""
    requests = [
        task.request for task in tasks if task.request.event in events and task.request.stance is not Stance.ASSENT
    ]
    asked = _capped([*summary.asked, *(request.gist for request in requests if _says_something(request.gist))])
    first = next(iter(asked), "") or summary.title or next((request.gist for request in requests), "")
    return replace(summary, title=titles.fit(first), asked=asked, left_open=_left_open(tasks[-2:]))


def _left_open(tasks: list[Task]) -> tuple[str, ...]:
    if not tasks:
        return ()
    # A closing "commit it" or "thanks" settles nothing that the task before it left open.
    task = tasks[-1] if tasks[-1].trials or tasks[-1].passing else tasks[0]
    failing = [failure for failure in task.unresolved if not verdicts.could_not_run(failure)]
    items = [f"{failure.check} fails: {failure.symptom}" for failure in failing[-1:]]
    items += [
        quote.text
        for quote in task.quotes
        if quote.final and (quote.topic is Topic.OPEN or phrases.LEFT_OPEN.search(quote.text))
    ]
    if not tasks[-1].answered and _says_something(tasks[-1].request.gist):
        items.insert(0, f"Not finished: {tasks[-1].request.gist}")
    return tuple(prose.shorten(item, MAX_ITEM) for item in items[:MAX_OPEN])


def _says_something(gist: str) -> bool:
    return len(prose.terms(gist)) >= 2 or len(gist.encode(errors="replace")) >= 24


def _capped(items: list[str]) -> tuple[str, ...]:
    """How the session began, and its latest news."""
    distinct = list(dict.fromkeys(items))
    return tuple(distinct if len(distinct) <= MAX_ITEMS else distinct[:2] + distinct[2 - MAX_ITEMS :])
