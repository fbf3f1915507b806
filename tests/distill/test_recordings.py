"""The flaky webhook, as real clients recorded it."""

from dataclasses import replace

import pytest

from observer.capture.batches import Position, find_transcripts, read_batch
from observer.capture.scope import relativise
from observer.records.events import Kind
from tests.support import RECORDED_REPO, RECORDINGS
from tests.support.distilling import learn, learn_episodes

FOLDERS = [
    "claude-code/flaky_webhook/projects",
    "codex/flaky_webhook/sessions",
    "codex/flaky_webhook_direct/sessions",
    "copilot/flaky_webhook/session-state",
    "gemini/flaky_webhook/tmp",
]


@pytest.fixture(params=FOLDERS)
def events(request):
    [path] = find_transcripts(RECORDINGS / request.param)
    return [relativise(event, RECORDED_REPO) for event in read_batch(path, Position(), final=True).events]


@pytest.mark.parametrize("thinking", [True, False])
def test_two_dead_ends_and_the_fix(events, thinking):
    learned = learn([event for event in events if thinking or event.kind is not Kind.THOUGHT])
    assert learned.types == ["bugfix", "dead-end", "dead-end"]
    retry, timeout = learned.of("dead-end")
    fix = learned.only("bugfix")
    assert "retry wrapper" in retry.title and "longer timeout" in timeout.title
    assert "longer" not in retry.text and "retry" not in timeout.text.lower()
    assert "shared one SQLite connection" in fix.why
    assert [attempt.what.partition(" (")[0] for attempt in fix.tried] == ["A retry wrapper", "A longer timeout"]
    assert (retry.files, timeout.files, fix.files) == (
        ("tests/test_webhooks.py",),
        ("shop/webhooks.py",),
        ("tests/fixtures.py",),
    )
    assert fix.signatures and retry.signatures == timeout.signatures == fix.signatures
    assert fix.symptom.startswith("TimeoutError") and fix.commit
    assert timeout.citations[0].lines == "TIMEOUT_S = 0.1" and timeout.undone[0].added == "TIMEOUT_S = 1.0"
    assert retry.backing == timeout.backing == "undo"
    assert retry.valid_from <= timeout.valid_from <= fix.valid_from
    assert {uid for draft in learned.lessons.values() for uid in draft.evidence} <= {event.uid for event in events}


def test_a_pause_after_any_call_changes_nothing(events):
    whole = learn(events).lessons
    for cut in (at + 1 for at, event in enumerate(events) if event.kind is Kind.CALL):
        assert learn_episodes([events[:cut], events[cut:]]).lessons == whole


def test_edits_checks_and_undos_are_enough_when_the_agent_says_nothing(events):
    learned = learn([replace(event, intent="") for event in events if event.kind not in (Kind.MESSAGE, Kind.THOUGHT)])
    assert learned.types == ["bugfix", "dead-end", "dead-end"]
    assert "with_retry" in learned.of("dead-end")[0].title
    assert "TIMEOUT_S = 1.0" in learned.of("dead-end")[1].title


def test_notes_between_calls_name_an_attempt_even_if_they_arrive_as_thoughts(events):
    last = max(at for at, event in enumerate(events) if event.kind is Kind.MESSAGE)
    spoken = [event for event in events[:last] if event.kind is not Kind.THOUGHT]
    thought = [replace(event, kind=Kind.THOUGHT) if event.kind is Kind.MESSAGE else event for event in spoken]
    assert "retry wrapper" in learn(thought + events[last:]).of("dead-end")[0].title
