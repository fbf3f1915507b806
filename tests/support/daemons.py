"""A real daemon for a test, and the story that most tests of it tell."""

import json

from observer.memory import client
from tests.support import RECORDED_REPO, RECORDINGS
from tests.support.installed import eventually


class Daemon:
    def __init__(self, home):
        self.home = home

    def start(self):
        client.start_daemon(self.home)
        return self

    def stop(self):
        client.stop_daemon(self.home)

    def get(self, name, **query):
        return client.request(self.home, "GET", f"/api/{name}", query=query)

    def search(self, project, q="", **query):
        return self.get("search", project=str(project), q=q, **query)

    def sessions(self, **query):
        return self.get("sessions", all_projects=True, limit=10_000, **query)

    def problems(self):
        return [f"{problem['message']} {problem['remedy']}" for problem in self.get("status")["problems"]]

    def settled(self):
        """Returns once nothing is waiting to become searchable."""
        return eventually(lambda: (status := self.get("status"))["pending"] == 0 and status)

    def hook(self, agent, name, payload):
        """What the hook would print, parsed; None for nothing."""
        return next(client.stream(self.home, "POST", f"/hook/{agent}/{name}", body=payload), None)


def flaky_webhook(agent, repo, user_home, *, thinking=True):
    """Where the agent would write that recording, and its bytes as if it had been made in `repo`."""
    folder = RECORDINGS / agent / "flaky_webhook"
    source = next(path for path in folder.rglob("*.jsonl") if path.name != "hooks.jsonl")
    target = user_home / {"claude-code": ".claude", "codex": ".codex"}[agent] / source.relative_to(folder)
    lines = source.read_text(encoding="utf-8").replace(RECORDED_REPO, str(repo)).split("\n")
    return target, "\n".join(line for line in lines if thinking or not _is_thought(line)).encode()


def append(path, data):
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("ab") as file:
        file.write(data)


def assert_tells_the_webhook_story(found):
    """Two dead ends, and one bugfix that names the cause and both attempts."""
    dead_ends = [json.dumps([o["title"], o["why"]]).lower() for o in found if o["type"] == "dead-end"]
    (bugfix,) = [o for o in found if o["type"] == "bugfix"]
    assert len(dead_ends) == 2
    assert any("retry" in text for text in dead_ends)
    assert any("timeout" in text and "retry" not in text for text in dead_ends)
    assert "connection" in f"{bugfix['title']} {bugfix['why']}"
    tried = json.dumps(bugfix["tried"]).lower()
    assert "retry" in tried and "timeout" in tried
    assert "tests/fixtures.py" in bugfix["files"]


def _is_thought(line):
    record = json.loads(line or "{}")
    content, payload = record.get("message", {}).get("content"), record.get("payload", {})
    is_claudes = isinstance(content, list) and content[0].get("type") == "thinking"
    return is_claudes or payload.get("type") == "reasoning" or payload.get("item", {}).get("type") == "Reasoning"
