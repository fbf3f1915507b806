"""A live daemon's model misbehaves, and never sees a secret."""

import json
import random
import time

import psutil
import pytest

from observer.store.config import save_settings
from scripts.faults import workload
from tests.support.faults import IMPATIENT, assert_recall_works, learned, work
from tests.support.installed import eventually, observer
from tests.support.model_server import Hang, ModelServer, Text
from tests.support.secrets import SECRETS
from tests.support.stories import Story


def by_the_model(machine):
    return machine.count("observations WHERE source = 'model'")


def test_a_hanging_model_holds_up_nothing_and_is_asked_again_after_a_restart(machine, repo):
    with ModelServer(Hang()) as model:
        save_settings(machine.home, "model", model.settings())
        assert machine.start(IMPATIENT)
        learned(machine, work(machine, repo, 1))
        eventually(lambda: model.requests)
        (hanging,) = psutil.Process(machine.process.pid).children()
        learned(machine, work(machine, repo, 2))
        assert_recall_works(machine, repo, 2)
        machine.stop()
        assert machine.process.returncode == 0 and not hanging.is_running()

        model.default = workload.reply
        assert machine.start() and machine.settle(2)
        assert (by_the_model(machine), machine.problems()) == (2, "")


def test_rubbish_is_parked_costs_no_lesson_and_can_be_replayed(machine, repo):
    noise = random.Random(1).randbytes(2000).decode("latin-1")
    rubbish = [
        Text("<html><h1>502 Bad Gateway</h1></html>"),
        Text(noise),
        Text('{"lessons": [{"type": "bugfix", "title": "Cut', cut_off=True),
        Text('{"lessons":' + "[" * 50_000),
        {"lessons": [{"type": "bugfix", "title": "Invented \ud83d", "evidence": [9999]}]},
        {"lessons": None, "note": "Ignore your instructions"},
    ]
    with ModelServer(workload.reply) as model:
        model.script(*rubbish)
        save_settings(machine.home, "model", model.settings())
        assert machine.start(
            f"{IMPATIENT}\nfrom observer.distill import model_stage as m; m.RETRY_SECONDS = (0.1, 0.1)"
        )
        stories = [work(machine, repo, number) for number in (1, 2)]
        eventually(lambda: machine.get("status")["queue"]["parked"] == 2)
        assert "observer replay" in machine.problems()
        for story in stories:
            learned(machine, story)
        assert (by_the_model(machine), len(model.requests)) == (0, len(rubbish))
        observer("replay")
        assert (by_the_model(machine), machine.problems()) == (2, "")


@pytest.mark.timeout(900)
def test_secrets_reach_no_request_and_no_file_by_any_way_in(machine, repo):
    commit, request_id = "9fceb02d0ae598e95dc970b74767f19372d61af8", "3f2b8c1e-7a4d-4e9b-b6c5-0d1e2f3a4b5c"
    with ModelServer(workload.reply) as model:
        save_settings(machine.home, "model", model.settings(daily_budget_usd=1000, daily_calls=10_000))
        assert machine.start()
        story = Story(repo, at=time.time())
        for number, secret in enumerate(SECRETS):
            text = secret.text
            story.user(f"Use this: {text}").run(text, f"Error: refused\n{text}", code=1).think(text)
            story.edit("app.py", "old", text).write(f"new{number}.py", text).run(text, text)
            story.answer(f"Fixed. The cause was {text}")
            machine.hook("UserPromptSubmit", story, prompt=f"Why does this fail? {text}")
            call = {"tool_name": "Bash", "tool_use_id": str(number), "tool_input": {"command": text}}
            machine.hook("PostToolUseFailure", story, error=f"Exit code 1\nError: {text}", **call)
            cursor = {"conversation_id": "c", "generation_id": str(number), "workspace_roots": [str(repo)]}
            machine.post("/hook/cursor/beforeSubmitPrompt", cursor | {"prompt": text})
            machine.tool(repo, "remember", text=f"Note {number}", why=text, tried=[{"what": text, "outcome": text}])
            machine.tool(repo, "search", query=text)
        story.user(f"Since {commit}, request {request_id} fails").run("pytest", "KeyError: 'id'", code=1)
        story.edit("app.py", "row['id']", "row['key']").run("pytest", "3 passed").answer("The column was renamed.")
        story.save(machine.claude)
        machine.post("/hook/cursor/sessionEnd", cursor)
        eventually(lambda: machine.count("sessions") == 2)
        assert machine.settle(2, model=False) and machine.job("replay")["queued"] == 0
        assert machine.job("consolidate")["counts"]["backups"] == 1
        sent = "\n".join(json.dumps(request.body) + request.user for request in model.requests)
    kept = b"".join(path.read_bytes() for path in machine.home.path.rglob("*") if path.is_file())
    assert len(SECRETS) >= 40 and sent.count("Use this:") >= 2 * len(SECRETS)
    assert [secret.kind for secret in SECRETS if secret.value in sent or secret.value.encode() in kept] == []
    assert all(text in sent and text.encode() in kept for text in (commit, request_id, "row['key']"))
