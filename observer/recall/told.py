"""Decides what an agent may be told: never an observation that waits for review or was rejected, in anyone's words.

Lists and searches leave such observations out in their queries. Whatever is reached by id or through a session comes
through here. Text from a repository is not even stored until the user trusts it: see `store/trust.py`.
"""

from collections.abc import Iterable, Sequence
from dataclasses import replace

from observer.records.observations import MAX_TITLE, Ending, Observation
from observer.records.sessions import Session, Summary
from observer.records.terms import terms
from observer.store import shared_files, untold
from observer.store.sql import Sql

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
    """With summaries that do not tell what their held, rejected or invalidated observations say."""
    taught = await untold.of_sessions(sql, found)
    return [replace(s, summary=_told(s.summary, taught[s.row])) if s.row in taught else s for s in found]


def _told(summary: Summary, barred: Sequence[Observation]) -> Summary:
    statements = [set(terms(text)) for o in barred for text in o.text.splitlines()]

    def kept(line: str) -> str:
        own = set(terms(line))
        tells = any(len(own & said) >= max(2, SAME_TERMS * min(len(own), len(said))) for said in statements)
        return "" if tells else line

    if any(o.held and not (o.closure and o.closure.ending is Ending.WITHDRAWN) for o in barred):
        # A model may have put the observation in quite other words, so only the user's own are safe.
        summary = Summary(title=summary.title, asked=summary.asked)
    summary = summary.reworded(kept)
    return replace(summary, title=summary.title or next(iter(summary.asked), "")[:MAX_TITLE])
