"""What holds for every agent, on what the real clients recorded."""

import copy
import json
import random
import shlex
import shutil
from pathlib import Path

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from observer.agents import AGENTS, READERS
from observer.agents.opencode.database import read_page
from observer.agents.reader import State
from observer.agents.values import mend
from observer.capture.compact import clean
from observer.records import codec
from observer.records.events import Action, Kind, Outcome
from observer.records.hooks import Moment
from tests.support import RECORDED_REPO, RECORDINGS
from tests.support.transcripts import Follower, calls_of, events_in, recorded, recorded_hooks, texts

RECORDED = [name for name in AGENTS if (RECORDINGS / name).is_dir()]
APPENDED = [name for name in RECORDED if name != "opencode"]
SCENARIOS = ("flaky_webhook", "edge_cases", "injected")
TEST = "python3 -B -m unittest tests.test_webhooks"
ODD_VALUES = (None, True, -1, 10**30, 1e308, "", "x", "{", "\ud83d\0", [], [None, [1], {}], {}, {"type": [], "text": 1})


def hooks_of(name, scenario):
    return [hook for each in recorded_hooks(name, scenario) if (hook := AGENTS[name].read_hook(*each))]


def story(calls):
    return [(call.action, call.outcome) for call in calls if call.action is Action.EDIT or TEST in call.input]


def spoil(value, chance):
    """A copy in which one field, at any depth, has another type."""
    value = inner = copy.deepcopy(value)
    while True:
        key = chance.choice(list(inner) if isinstance(inner, dict) else range(len(inner)))
        if not (inner[key] and isinstance(inner[key], dict | list)) or chance.random() < 0.2:
            inner[key] = chance.choice(ODD_VALUES)
            return value
        inner = inner[key]


@pytest.mark.parametrize("name", [*RECORDED, "codex:_direct"])
def test_the_same_work_gives_the_same_story(name, tmp_path):
    name, _, variant = name.partition(":")
    events = events_in(recorded(name, "flaky_webhook" + variant, tmp_path))
    calls = calls_of(events)
    failed, passed, edited = (Action.SHELL, Outcome.FAILED), (Action.SHELL, Outcome.OK), (Action.EDIT, Outcome.OK)

    assert texts(events, Kind.PROMPT) == ["The webhook test is flaky in CI. Please fix it and commit."]
    assert story(calls) == [failed, edited, failed, edited, failed, passed, edited, passed]
    assert len(calls) == 14
    assert calls[0].ended_at > calls[0].at
    assert (calls[0].input, calls[0].exit_code) == (TEST, 1)
    assert "TimeoutError" in calls[0].text
    assert [(Path(edit.path).name, edit.line, edit.removed, edit.added) for call in calls for edit in call.edits][
        1:
    ] == [
        ("webhooks.py", 3, "TIMEOUT_S = 0.1", "TIMEOUT_S = 1.0"),
        ("fixtures.py", 1, "import functools", ""),
        ("fixtures.py", 4, "@functools.cache", ""),
    ]
    assert {Path(path).name for call in calls[1:3] for path in call.files} == {"webhooks.py", "test_webhooks.py"}
    assert texts(events, Kind.MESSAGE)[-1].startswith("Fixed and committed.")
    assert [event.kind for event in events].count(Kind.TURN_END) == (name != "gemini")
    assert events[-1].kind is (Kind.MESSAGE if name == "gemini" else Kind.TURN_END)
    assert len({event.uid for event in events}) == len(events)
    assert {(event.agent, event.cwd, event.session) for event in events} == {(name, RECORDED_REPO, events[0].session)}
    assert all(0 <= event.at - events[0].at < 120 for event in events)


@pytest.mark.parametrize("name", RECORDED)
def test_failures_parallel_calls_and_a_resumed_session(name, tmp_path):
    events = events_in(recorded(name, "edge_cases", tmp_path))
    failed = [call for call in calls_of(events) if call.outcome is Outcome.FAILED]

    assert [("missing.md" in call.input, call.input == "ls no-such-folder") for call in failed] == [(1, 0), (0, 1)]
    assert failed[1].exit_code == 2
    assert texts(events, Kind.PROMPT)[1] == "Which branch are we on?"
    assert len(calls_of(events)) == 6
    assert max(len(call.text) for call in calls_of(events)) < 2000


@pytest.mark.parametrize("name", RECORDED)
def test_injected_text_is_not_captured(name, tmp_path):
    events = events_in(recorded(name, "injected", tmp_path))
    assert texts(events, Kind.PROMPT) == ["Run the webhook tests and tell me the result."]
    assert "Remembered note" not in codec.dumps(events)


@pytest.mark.parametrize("name", APPENDED)
@settings(max_examples=12)
@given(scenario=st.sampled_from(SCENARIOS), cuts=st.lists(st.floats(0, 1), min_size=1, max_size=40))
def test_any_split_of_the_bytes_gives_the_same_events(name, tmp_path, scenario, cuts):
    data = recorded(name, scenario, tmp_path).read_bytes()
    follower = Follower(tmp_path / "growing.jsonl")
    for cut in [*sorted(cuts), 1]:
        follower.path.write_bytes(data[: int(cut * len(data))])
        follower.read()

    assert follower.events == events_in(follower.path)
    assert not follower.skipped


@pytest.mark.parametrize("name", RECORDED)
def test_a_moved_file_keeps_its_uids_and_a_second_read_adds_nothing(name, tmp_path):
    original = recorded(name, "edge_cases", tmp_path)
    follower = Follower(Path(shutil.copy(original, tmp_path / "elsewhere")))

    assert [event.uid for event in follower.read()] == [event.uid for event in events_in(original)]
    assert follower.read() == []
    assert follower.position.agent == name


@pytest.mark.parametrize("name", APPENDED)
def test_observers_own_request_is_ignored_whole(name, tmp_path):
    data = recorded(name, "flaky_webhook", tmp_path).read_bytes()
    follower = Follower(tmp_path / "own.jsonl")
    follower.path.write_bytes(data.replace(b"The webhook test is flaky", b"Notes: <observer-request> flaky"))

    assert follower.read(final=True) == []
    assert follower.position.ignored


@pytest.mark.parametrize("name", RECORDED)
def test_fields_of_the_wrong_type_never_trip_a_reader(name, tmp_path):
    path, chance = recorded(name, "flaky_webhook", tmp_path), random.Random(name)
    if name == "opencode":
        records = read_page(path, {}, [], 2**20).records
    else:
        records = [json.loads(line) for line in path.read_bytes().splitlines() if len(line) < 8000]
    count = 0
    for _ in range(25):
        reader = READERS[name](State(), clean)
        for record in records:
            reader.read(mend(spoil(record, chance)) if chance.random() < 0.7 else record)
        assert codec.loads(State, codec.dumps(reader.suspend())) == reader.state
        count += len(codec.dumps(reader.events).encode())
    assert count > 10_000


@pytest.mark.parametrize("name", RECORDED)
def test_hooks_tell_the_story_that_the_transcript_tells(name, tmp_path):
    events, hooks = events_in(recorded(name, "flaky_webhook", tmp_path)), hooks_of(name, "flaky_webhook")
    calls = [hook.call for hook in hooks if hook.moment is Moment.TOOL]

    assert {Moment.SESSION_START, Moment.PROMPT, Moment.TURN_END} <= {hook.moment for hook in hooks}
    assert {(hook.session, hook.cwd) for hook in hooks} == {(events[0].session, RECORDED_REPO)}
    assert [hook.prompt for hook in hooks if hook.prompt] == texts(events, Kind.PROMPT)
    assert story(calls) == story(calls_of(events))
    assert "TimeoutError" in calls[0].text
    assert [(edit.removed, edit.added) for call in calls for edit in call.edits] == [
        (edit.removed, edit.added) for call in calls_of(events) for edit in call.edits
    ]
    assert sum(bool(call.files) for call in calls) == 6
    if name not in ("gemini", "copilot"):
        assert {call.uid for call in calls} == {call.uid for call in calls_of(events)}


@pytest.mark.parametrize("name", RECORDED)
def test_an_answer_only_adds_context_in_the_agents_own_shape(name):
    agent = AGENTS[name]
    for hook in hooks_of(name, "flaky_webhook"):
        assert agent.answer_hook(hook, "", "") == ""
        assert ("a notice" in agent.answer_hook(hook, "", "a notice")) == hook.can_notify
        answer = agent.answer_hook(hook, 'a "note"\n', "")
        nested = {"hookSpecificOutput": {"hookEventName": hook.name, "additionalContext": 'a "note"\n'}}
        shapes = {"copilot": {"additionalContext": 'a "note"\n'}, "opencode": {"context": 'a "note"\n'}}
        if hook.moment in (Moment.TURN_END, Moment.SESSION_END):
            assert answer == ""
        else:
            assert json.loads(answer) == shapes.get(name, nested)


@pytest.mark.parametrize("name", RECORDED)
def test_fields_of_the_wrong_type_never_trip_a_hook(name):
    chance, agent = random.Random(name), AGENTS[name]
    for event, payload in recorded_hooks(name, "flaky_webhook") * 15:
        if hook := agent.read_hook(event, spoil(payload, chance)):
            assert hook.session
            codec.dumps(hook).encode()
    assert [agent.read_hook("Stop", value) for value in ODD_VALUES] == [None] * len(ODD_VALUES)


@pytest.mark.parametrize("name", APPENDED)
def test_transcripts_are_found_where_the_agent_keeps_them(name, tmp_path):
    agent, path = AGENTS[name], recorded(name, "injected", tmp_path)
    home = tmp_path / "Zoë Example"
    folder = agent.folder({"HOME": str(home)})
    installed = folder / path.relative_to(RECORDINGS / name / "injected")

    assert folder.parent == home
    assert any(installed.is_relative_to(root) for root in agent.transcript_roots({"HOME": str(home)}))
    assert agent.is_transcript(installed)
    assert not agent.is_transcript(installed.parent.parent / "logs.json.bak")


@pytest.mark.parametrize(
    ("name", "variable", "expected"),
    [
        ("claude-code", "CLAUDE_CONFIG_DIR", "/home/a/x/projects"),
        ("codex", "CODEX_HOME", "/home/a/x/sessions"),
        ("gemini", "GEMINI_CLI_HOME", "/home/a/x/.gemini/tmp"),
        ("copilot", "COPILOT_HOME", "/home/a/x/session-state"),
        ("opencode", "XDG_DATA_HOME", "/home/a/x/opencode"),
    ],
)
def test_the_agents_own_overrides_are_honoured(name, variable, expected):
    for value in ("/home/a/x", "~/x"):
        assert AGENTS[name].transcript_roots({"HOME": "/home/a", variable: value})[0] == Path(expected)


@pytest.mark.parametrize("name", AGENTS)
def test_the_resume_command_keeps_odd_names_as_text(name):
    words = shlex.split(AGENTS[name].resume("id; ls", "/Users/Zoë Example/$x"))
    assert (words[:3], words[-1]) == (["cd", "/Users/Zoë Example/$x", "&&"], "id; ls")
