"""Failures that the work in hand did not cause: a test that is flaky, or a check that was failing already.

The next agent would otherwise look for the cause in its own changes, and set them aside to find out.
"""

from dataclasses import replace

from observer.distill.rules import english, prose
from observer.distill.trail import Rerun, Trail
from observer.records import failures, obstacles, shell, traps
from observer.records.checks import check_key
from observer.records.codec import digest
from observer.records.events import Event, Outcome
from observer.records.observations import MAX_TITLE, Draft, ObservationType

MAX_KNOWN = 6
MAX_CHECK = 120
MAX_QUOTE = 320


def ran(trail: Trail, call: Event) -> dict[str, Draft | None]:
    if shell.only_looks(call.input):
        return {}
    check, command, last = check_key(call.input), digest(call.input), trail.last_failed
    trail.last_failed = None
    if not check:
        return {}
    if call.outcome is Outcome.FAILED:
        tests = failures.failing_tests(call.text)
        if (names := tests or failures.signatures(call.text)) and not obstacles.find(call.text):
            trail.last_failed = Rerun(call.uid, call.at, command, check, names, bool(tests), call.unsandboxed)
        return {}
    if last and last.are_tests and (last.command, last.unsandboxed) == (command, call.unsandboxed):
        outcome = "and passed when the same command was run again, with nothing changed."
        trail.known_failures.pop(_key(last), None)
        return {_key(last): _observation(last, "is flaky: it passes on a rerun", outcome, call)}
    mended = [key for key, known in trail.known_failures.items() if known == check and "|" not in call.input]
    trail.known_failures = {key: known for key, known in trail.known_failures.items() if key not in mended}
    return dict.fromkeys(mended)


def said(trail: Trail, message: Event) -> dict[str, Draft | None]:
    """The agent's word that the failure it has just seen was there before."""
    last = trail.last_failed
    if last is None or not english.WAS_FAILING.search(message.text):
        return {}
    for sentence in filter(english.WAS_FAILING.search, prose.sentences(message.text)):
        named = tuple(name for name in last.names if any(word in name for word in prose.names(sentence)))
        # Output is full of errors that fail nothing, so any but a test's must be named.
        meant = named or (last.names if last.are_tests and len(last.names) == 1 else ())
        if meant and not english.UNSURE.search(sentence) and not english.NEXT_STEP.match(sentence):
            last = replace(last, names=meant)
            trail.known_failures = dict([*trail.known_failures.items(), (_key(last), last.check)][-MAX_KNOWN:])
            outcome = f"and the agent found: {prose.shorten(sentence, MAX_QUOTE)}"
            return {_key(last): _observation(last, traps.WAS_FAILING, outcome, message)}
    return {}


def _key(failed: Rerun) -> str:
    return f"known:{digest(failed.names[0])}"


def _observation(failed: Rerun, state: str, outcome: str, proof: Event) -> Draft:
    check, error = prose.shorten(failed.check, MAX_CHECK), failed.names[0].removesuffix(": failed")
    what = error.partition(": ")[0] if failed.are_tests else prose.shorten(check, 30)
    how = "" if failed.are_tests else f" with “{prose.shorten(error, MAX_TITLE - len(what + state) - 10)}”"
    return Draft(
        type=ObservationType.DISCOVERY,
        title=f"{prose.shorten(what, MAX_TITLE - len(state) - 1)} {state}{how}",
        why=f"`{check}` failed with “{error}”{f' on {proof.branch}' * bool(proof.branch)}, {outcome}",
        evidence=(failed.event, proof.uid),
        valid_from=failed.at,
        symptom=error,
        signatures=failed.names,
    )
