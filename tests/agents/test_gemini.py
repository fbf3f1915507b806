import hashlib
import json

import pytest

from observer.agents import AGENTS
from observer.records.events import Kind, Outcome
from tests.support.formats.gemini import HEADER, PROMPT
from tests.support.transcripts import Follower, events_in, jsonl, recorded_hooks, texts


def shell(status, output=""):
    result = [{"functionResponse": {"response": {"output": output}}}]
    call = {"id": "c1", "name": "run_shell_command", "args": {"command": "./go"}, "status": status, "result": result}
    return {"id": "m2", "type": "gemini", "content": "Building.", "toolCalls": [call]}


def test_a_message_written_again_adds_only_what_is_new(read):
    older = "Command: ./go\nDirectory: (root)\nOutput: no\nError: (none)\nExit Code: 4\nSignal: (none)"
    message, call = read(HEADER, shell("scheduled"), shell("success", older), shell("success", older))
    assert message.text == "Building."
    assert (call.outcome, call.exit_code, call.text) == (Outcome.FAILED, 4, "no")


def test_reworded_text_keeps_its_uid(read):
    first, second = read(HEADER, PROMPT, PROMPT | {"content": "Build it all"})
    assert (second.uid, second.text) == (first.uid, "Build it all")


def test_a_cancelled_call_is_a_refusal(read):
    assert read(HEADER, shell("cancelled"))[1].outcome is Outcome.REJECTED


def test_attached_files_and_nudges_are_not_the_users_words(read):
    parts = [{"text": "Shorten @a.md"}, {"text": "\n--- Content from referenced files ---"}, {"text": "Long"}]
    events = read(HEADER, PROMPT | {"content": parts}, PROMPT | {"id": "m3", "content": "System: Please continue."})
    assert texts(events, Kind.PROMPT) == ["Shorten @a.md"]


def test_the_older_document_is_followed_as_it_is_rewritten(tmp_path, read):
    follower = Follower(tmp_path / "session-1.json")
    messages = [PROMPT, shell("success", "Output: done")]
    whole = json.dumps(HEADER | {"messages": messages}, indent=2)
    for text in ("{\n", json.dumps(HEADER | {"messages": messages[:1]}, indent=2), "", whole[:300], whole, whole):
        follower.path.write_text(text)
        follower.read()

    assert follower.events[1:] == read(HEADER, *messages)
    assert follower.events[0] == follower.events[1]
    assert not follower.skipped


@pytest.mark.parametrize("name", ["shop", hashlib.sha256(b"/work/shop").hexdigest(), "other"])
def test_the_folder_comes_from_the_list_of_projects_or_stays_empty(tmp_path, name):
    (tmp_path / "projects.json").write_text('\ufeff{"projects": {"/work/shop": "shop"}}', encoding="utf-8")
    path = tmp_path / "tmp" / name / "chats" / "g0" / "g1.jsonl"
    path.parent.mkdir(parents=True)
    path.write_bytes(jsonl(HEADER | {"kind": "subagent"}, PROMPT))

    (task,) = events_in(path)
    assert task.cwd == ("" if name == "other" else "/work/shop")
    assert (task.session, task.subagent, task.kind) == ("g0", "g1", Kind.MESSAGE)


def test_nothing_can_be_added_to_a_tools_error():
    hooks = [
        AGENTS["gemini"].read_hook(*each) for each in recorded_hooks("gemini", "injected") if each[0] == "AfterTool"
    ]
    assert [(hook.call.outcome, hook.can_inject) for hook in hooks] == [
        ("ok", True),
        ("failed", True),
        ("failed", False),
    ]
