import json
import re

import pytest

from observer.capture.batches import read_posted
from observer.records.events import Action, Edit, Kind, Outcome
from observer.records.problems import UsageError
from tests.support import CHECKOUT
from tests.support.transcripts import jsonl

PROMPT = {"observer_event": 1, "agent": "aider", "session": "s", "time": 1798186846, "kind": "prompt", "text": "Go"}


def test_the_documented_example_reads_alike_from_a_file_and_a_request(read):
    manual = (CHECKOUT / "docs" / "agents.md").read_text(encoding="utf-8")
    records = [json.loads(line) for line in re.findall(r'^\{"observer_event".*', manual, re.MULTILINE)]
    prompt, run, edit, _, end = events = read(*records)

    assert (prompt.agent, prompt.kind, end.kind) == ("my-agent", Kind.PROMPT, Kind.TURN_END)
    assert (run.action, run.outcome, run.input) == (Action.SHELL, Outcome.FAILED, "pytest")
    assert (edit.files, edit.edits) == (("db.py",), (Edit("db.py", removed="@cache", line=4),))
    for body in (jsonl(*records), json.dumps(records).encode(), jsonl(*records).decode().encode("utf-16")):
        assert read_posted(body).events == events


@pytest.mark.parametrize(
    "fault",
    [
        {"observer_event": 2},
        {"agent": "My Agent"},
        {"session": ""},
        {"session": 7},
        {"cwd": "shop"},
        {"time": "yesterday"},
        {"kind": "promt"},
        {"outcome": "fine", "kind": "call"},
        {"exit_code": "1"},
        {"files": "a.py"},
        {"edits": [{"added": "x"}]},
    ],
)
def test_a_bad_field_is_named_and_the_rest_is_read(fault):
    batch = read_posted(jsonl(PROMPT | fault, PROMPT))
    assert len(batch.events) == 1
    assert batch.skipped[0].startswith(f'request, line 1: "{next(iter(fault))}"')
    with pytest.raises(UsageError, match=next(iter(fault))):
        read_posted(jsonl(PROMPT | fault))


def test_ids_need_only_be_unique_within_a_session():
    batch = read_posted(jsonl(PROMPT | {"id": "1"}, PROMPT | {"id": "1", "session": "t"}, PROMPT | {"id": "1"}))
    assert len({event.uid for event in batch.events}) == 2


def test_posted_events_are_redacted():
    (event,) = read_posted(jsonl(PROMPT | {"text": "Run PGPASSWORD=made-up-word psql"})).events
    assert "made-up-word" not in event.text
