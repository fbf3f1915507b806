"""Notices when a failure that survived two attempts turns green, which is when the agent knows its cause best.

An attempt is an edit followed by the same check failing in the same way. What is followed lives in memory, is bounded,
and costs at most a nudge if it is lost.
"""

from dataclasses import dataclass, field

from cachetools import LRUCache

from observer.records.checks import check_key
from observer.records.events import Action, Event, Outcome
from observer.records.failures import signatures
from observer.records.shell import stashes, undoes
from observer.store.injections import Nudge, Recipient

ATTEMPTS = 2
MAX_CONTEXTS = 64
MAX_CHECKS = 8  # failing at once in one context
MAX_KEPT = 40  # evidence and files of one failure


@dataclass(slots=True)
class _Failure:
    signatures: tuple[str, ...]
    evidence: list[str]
    files: list[str] = field(default_factory=list)
    survived: int = 0
    edited: bool = False  # since it last failed
    reverted: bool = False  # and nothing was edited afterwards


@dataclass(slots=True)
class _Work:
    failures: LRUCache[str, _Failure] = field(default_factory=lambda: LRUCache(MAX_CHECKS))  # by check
    asked: list[str] = field(default_factory=list)  # signatures


class Nudger:
    def __init__(self) -> None:
        self._work: LRUCache[Recipient, _Work] = LRUCache(MAX_CONTEXTS)

    def follow(self, recipient: Recipient, call: Event) -> Nudge | None:
        """Takes each call of a context in turn. Returns a nudge for the call that earns one."""
        key = check_key(call.input) if call.action is Action.SHELL else ""
        if key and call.outcome is Outcome.FAILED:
            self._work.setdefault(recipient, _Work())
        work = self._work.get(recipient)
        if work is None or call.outcome not in (Outcome.OK, Outcome.FAILED):
            return None
        if call.edits or (call.action is Action.EDIT and call.outcome is Outcome.OK):
            for failure in work.failures.values():
                failure.edited, failure.reverted = True, False
                failure.evidence = _latest(failure.evidence, call.uid)
                failure.files = _latest(failure.files, *(edit.path for edit in call.edits))
        elif call.action is Action.SHELL and (undoes(call.input) is not None or stashes(call.input)):
            for failure in work.failures.values():
                failure.edited, failure.reverted = False, True
        if not key:
            return None
        if call.outcome is Outcome.FAILED:
            _failed_again(work, key, call)
            return None
        return _passed(work, key, call, recipient)


def _failed_again(work: _Work, key: str, call: Event) -> None:
    seen, failure = signatures(call.text), work.failures.get(key)
    if failure and (seen == failure.signatures or not set(seen).isdisjoint(failure.signatures)):
        failure.survived += failure.edited
        failure.evidence = _latest(failure.evidence, call.uid)
    elif failure is None or not failure.survived:
        failure = _Failure(seen, [call.uid])
    # Otherwise an attempt broke something else on the way, and the stubborn failure is still the one to follow.
    failure.edited = failure.reverted = False
    work.failures[key] = failure


def _passed(work: _Work, key: str, call: Event, recipient: Recipient) -> Nudge | None:
    failure = work.failures.pop(key, None)
    # Green after a mere undo has found no cause.
    if failure is None or failure.survived < ATTEMPTS or failure.reverted:
        return None
    names = failure.signatures or (key,)
    if not set(names).isdisjoint(work.asked):
        return None
    work.asked = [*work.asked, *names][-MAX_KEPT:]
    return Nudge(
        agent=recipient.agent,
        session=recipient.session,
        signatures=failure.signatures,
        evidence=tuple(filter(None, (*failure.evidence, call.uid))),
        files=tuple(failure.files),
    )


def _latest(kept: list[str], *new: str) -> list[str]:
    """The first, which is where the failure began, and the latest."""
    names = list(dict.fromkeys((*kept, *new)))
    return names[:1] + names[1:][-MAX_KEPT:]
