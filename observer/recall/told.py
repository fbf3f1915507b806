"""Decides what an agent may be told: never an observation that waits for review or was rejected, in anyone's words.

Lists and searches leave such observations out in their queries. Whatever is reached by id or through a session comes
through here. Text from a repository is not even stored until the user trusts it: see `store/trust.py`.
"""

from collections.abc import Callable, Iterable, Sequence
from dataclasses import replace

from observer.records.events import Event, Kind
from observer.records.observations import MAX_TITLE, Ending, Observation
from observer.records.sessions import Session, Summary
from observer.records.terms import terms
from observer.store import review, shared_files
from observer.store.sql import Sql

UNTOLD = "(withheld)"
SAME_TERMS = 0.5  # a line tells a statement if they share this much of the shorter one's terms


def may_tell(observation: Observation) -> bool:
    """A rejected observation stays held."""
    return not observation.held


def signature(observation: Observation) -> tuple[str, str]:
    """The agent and author to name. A file in a repository can claim any, "the user" too."""
    return ("", "") if observation.origin.startswith(shared_files.ORIGIN) else (observation.agent, observation.author)


def observations(found: Iterable[Observation]) -> list[Observation]:
    return list(filter(may_tell, found))


async def sessions(sql: Sql, found: Sequence[Session]) -> list[Session]:
    """With summaries and passages that do not tell what their held, rejected or invalidated observations say."""
    taught = await review.untold(sql, found)
    return [_session(s, taught[s.row]) if s.row in taught else s for s in found]


async def events(sql: Sql, session: Session, found: Sequence[Event]) -> list[Event]:
    """The same for its conversation. An event that may not be told keeps only its place."""
    barred = (await review.untold(sql, [session])).get(session.row)
    if not barred:
        return list(found)
    kept, only_users = _sieve(barred), _is_in_doubt(barred)
    evidence = {uid for observation in barred for uid in observation.evidence}

    def told(event: Event) -> Event:
        if event.kind is not Kind.PROMPT and (only_users or event.uid in evidence):
            return replace(event, text=UNTOLD if event.text else "", input="", intent="", edits=())
        text = event.users_words if only_users else event.text
        return replace(event, text=kept(text), input=kept(event.input), intent=kept(event.intent))

    return list(map(told, found))


def _session(session: Session, barred: Sequence[Observation]) -> Session:
    summary = session.summary
    if _is_in_doubt(barred):
        summary = Summary(title=summary.title, asked=summary.asked)
    summary = summary.reworded(_sieve(barred))
    title = summary.title or next(iter(summary.asked), "")[:MAX_TITLE]
    return replace(session, summary=replace(summary, title=title), passage="")


def _is_in_doubt(barred: Sequence[Observation]) -> bool:
    """A model may have put a held observation in quite other words, so only the user's own are safe."""
    return any(o.held and not (o.closure and o.closure.ending is Ending.WITHDRAWN) for o in barred)


def _sieve(barred: Sequence[Observation]) -> Callable[[str], str]:
    statements = [set(terms(text)) for o in barred for text in o.text.splitlines()]

    def tells(line: str) -> bool:
        own = set(terms(line))
        return any(len(own & said) >= max(2, SAME_TERMS * min(len(own), len(said))) for said in statements)

    return lambda text: "\n".join(line for line in text.split("\n") if not tells(line))
