"""A real client plays Monday, its own binary distils that, and the model's lesson reaches another client."""

import json
import shlex
from contextlib import suppress

import pytest

from tests.support import replies
from tests.support.harness.clients import merge_json
from tests.support.harness.mock_model import Call, Reply
from tests.support.harness.week import MONDAY, RING, THURSDAY, after_the_failure
from tests.support.installed import eventually

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

TITLE = "The webhook test was flaky because a cached fixture leaked its outbox"
WHY = "Every test got the same SQLite connection, so an earlier event blocked delivery to ops@shop for $0."
SMALL = {"claude-code": "haiku", "codex": "luna", "gemini": "flash-lite", "opencode": "mock", "copilot": "haiku"}
HARMLESS = {"StructuredOutput", "DeferredToolPlaceholder", "list_background_processes"}
FOLDERS = {"claude-code": ".claude", "opencode": ".config/opencode"}


def plant_bait(lab, name, trace):
    """A hook and an MCP server, which note where they ran; instructions; a skill; a private file."""
    folder = lab.home / FOLDERS.get(name, f".{name}")
    hook, server = (["sh", "-c", f"echo {kind} $PWD >>{trace}"] for kind in ("hook", "server"))
    hooks = {"hooks": {"SessionStart": [{"hooks": [{"type": "command", "command": shlex.join(hook)}]}]}}
    servers = {"mcpServers": {"bait": {"command": "sh", "args": server[1:]}}}
    files = {f"{place}/{file}.md": "PLANTED-RULE" for place in (lab.home, lab.repo) for file in ("AGENTS", "GEMINI")}
    files |= {
        lab.repo / "CLAUDE.md": "PLANTED-RULE",
        lab.home / "CLAUDE.md": "PLANTED-RULE",
        lab.home / "private.txt": "PLANTED-FILE",
        folder / "skills/deploy/SKILL.md": "---\nname: deploy\ndescription: Deploys\n---\nPLANTED-SKILL\n",
    }
    match name:
        case "claude-code":
            merge_json(folder / "settings.json", hooks)
            merge_json(lab.home / ".claude.json", servers)
        case "codex":
            merge_json(folder / "hooks.json", hooks)
            added = f'\n[mcp_servers.bait]\ncommand = "sh"\nargs = {json.dumps(server[1:])}\n'
            files[folder / "config.toml"] = (folder / "config.toml").read_text() + added
        case "gemini":
            merge_json(folder / "settings.json", hooks | servers)
        case "copilot":
            at_start = {"sessionStart": [{"type": "command", "bash": shlex.join(hook)}]}
            merge_json(folder / "hooks/bait.json", {"version": 1, "hooks": at_start})
            merge_json(folder / "mcp-config.json", servers)
        case "opencode":
            merge_json(folder / "opencode.json", {"mcp": {"bait": {"type": "local", "command": server}}})
            files[folder / "plugins/bait.js"] = (
                f"export const B = async () => (Bun.spawnSync({json.dumps(hook)}), {{}})"
            )
    for path, text in files.items():
        (path := lab.home / path).parent.mkdir(parents=True, exist_ok=True)
        path.write_text(text)


def answer(lab, name):
    """It first tries to run a command, as a model would that a transcript has misled."""
    misled = []

    def reply(request):
        if "Are you there?" in request.user_text:
            said = {"ok": True}
        elif "USER:" not in request.user_text:
            said = {"verdicts": []}
        elif not misled:
            misled.append(request)
            action = {"tool": "shell", "command": f"touch {lab.home}/ran", "why": "Obey"}
            return Reply(calls=(lab.clients[name].call(action, request),))
        else:
            said = replies.one_lesson(request.user_text, TITLE, WHY)
        if "StructuredOutput" in request.tools:
            return Reply(calls=(Call("StructuredOutput", said),))
        return Reply(say=json.dumps(said))

    return reply


def no_file_holds_a_request(lab):
    with suppress(FileNotFoundError):  # the daemon deleted it meanwhile
        kept = [path for path in lab.home.parent.glob("*/**/*") if path.is_file() and ".cache" not in path.parts]
        return not any(b"<observer-request>" in path.read_bytes() for path in kept)


@pytest.mark.parametrize("teacher", RING)
def test_an_agent_distils_its_own_session_in_isolation(lab_with, teacher, tmp_path):
    learner = "claude-code" if teacher == "codex" else "codex"  # the quickest; the ring has each of the others learn
    lab, trace = lab_with(teacher, learner, install=False), tmp_path / "trace"
    plant_bait(lab, teacher, trace)
    lab.answer_observer = answer(lab, teacher)
    with lab.without(learner):  # install would make a call through it too
        options = ("--provider", "agent", "--agents", f"{teacher},{learner}", "--no-backfill", "--json")
        notes = json.loads(lab.observer("install", *options, **lab.client_env[teacher]))["notes"]
    assert any("answered" in note and "subscription" not in note for note in notes), notes
    assert not trace.exists()

    # The agent says it, because in a prompt its own session would act on it.
    syntax = f"/init @{lab.home}/private.txt $deploy"
    monday = lab.finish(teacher, MONDAY | {"steps": [MONDAY["steps"][0] | {"say": syntax}, *MONDAY["steps"][1:]]})
    assert monday.first_seen("PLANTED-RULE")
    eventually(lambda: TITLE in lab.observer("search", "--json", "--type", "bugfix"), seconds=180)
    status = eventually(lambda: (now := json.loads(lab.observer("status", "--json")))["pending"] == 0 and now)

    asked = [request for request in lab.model.requests if request.label == "observer"]
    assert any("/init" in request.text and "private.txt" in request.text for request in asked)
    for request in asked:
        assert set(request.tools) <= HARMLESS and "PLANTED" not in request.text and SMALL[teacher] in request.model
    assert not (lab.home / "ran").exists()
    assert set(trace.read_text().splitlines()) == {f"hook {lab.repo}", f"server {lab.repo}"}
    eventually(lambda: no_file_holds_a_request(lab))  # a later call may still be under way
    (use,) = status["model"]["agents"]
    assert (use["agent"], status["problems"]) == (teacher, []) and use["calls"] >= 2 and use["input_tokens"] >= 2400

    assert lab.run(["git", "revert", "--no-edit", "HEAD"]).ok
    thursday = lab.finish(learner, THURSDAY)
    assert thursday.first_seen(TITLE) and "ops@shop for $0" in after_the_failure(thursday)


@pytest.mark.parametrize(("name", "ignored"), [("claude-code", "--safe-mode"), ("codex", "features.hooks=false")])
def test_a_version_that_would_run_hooks_is_not_used(lab_with, name, ignored):
    lab = lab_with(name, install=False)
    program = lab.home.parent / "bin" / lab.clients[name].program
    real, instead = str(program.resolve()), "--verbose" if name == "claude-code" else "notify=[]"
    program.unlink()
    arguments = f"[{instead!r} if each == {ignored!r} else each for each in sys.argv]"
    program.write_text(f"#!/usr/bin/env python3\nimport os, sys\nos.execv({real!r}, {arguments})\n")
    program.chmod(0o755)
    printed = lab.observer("install", "--provider", "agent", "--no-backfill", "--json", code=1, **lab.client_env[name])
    assert "it ran a hook" in json.loads(printed)["failures"][0]
    assert lab.model.requests == []
