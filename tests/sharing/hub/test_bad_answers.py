"""A client takes nothing on trust from whatever answers at the hub's address. These need no PostgreSQL."""

import json
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from observer.records.problems import ObserverError, UsageError
from observer.sharing.sync.connection import Connection, check_url
from observer.sharing.sync.protocol import ACCESS_PATH, PROJECT_LOG_PATH
from tests.support.hubs import SHOP, Machine

TOKEN = "obh_" + "x" * 43
GRANT = {"name": SHOP, "right": "reader", "last": 9, "mark": "9:a"}
ACCESS = {"version": 1, "uid": "hub", "person": "alice", "expires_at": 1, "grants": [GRANT]}


@pytest.fixture
def server():
    """Answers each path with what `answers` holds for it: a status, and bytes or JSON."""

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            server.asked.append(self.path)
            status, body = server.answers[self.path.partition("?")[0]]
            self.send_response(status)
            self.send_header("Location", "/elsewhere")
            self.end_headers()
            self.wfile.write(body if isinstance(body, bytes) else json.dumps(body).encode())

    with ThreadingHTTPServer(("127.0.0.1", 0), Handler) as server:
        server.url, server.asked = f"http://127.0.0.1:{server.server_port}", []
        server.answers = {ACCESS_PATH: (200, ACCESS)}
        threading.Thread(target=server.serve_forever, args=(0.01,)).start()
        yield server
        server.shutdown()


@pytest.fixture
async def alice(user_home):
    async with Machine(user_home / "alice") as machine:
        yield machine


def entry(uid, **state):
    state = {"uid": uid, "type": "decision", "title": uid, "source": "user", "recorded_at": 1} | state
    body = {"uid": f"r-{uid}", "at": 1, "signer": {"source": "user", "author": "bob"}, "state": state}
    return {"kind": "revision", "uid": body["uid"], "weight": [1, 0, 0, 0, 0], "body": body}


async def test_bad_entries_are_named_and_the_good_one_stays_in_its_project(server, alice):
    bad = [
        entry("a", files=["../secret"]),
        entry("b", commit="--upload-pack=x"),
        entry("d", held=True),
        entry("e") | {"body": None},
        {"kind": "session", "uid": "s", "body": {}},
        7,
    ]
    page = {
        "version": 1,
        "entries": [*bad, entry("good", project_id=0, uses=10**6)],
        "last": 9,
        "more": False,
        "mark": "9:a",
    }
    server.answers[PROJECT_LOG_PATH] = 200, page
    await alice.connect(server.url, TOKEN)
    await alice.join()
    assert len((await alice.sync())[SHOP]["skipped"]) == len(bad)
    assert [(o.title, o.project, o.uses) for o in await alice.lessons()] == [("good", str(alice.repo), 0)]


@pytest.mark.parametrize(
    "answer",
    [
        (200, b"<html>Sign in"),
        (200, ACCESS | {"version": 2}),
        (302, b""),
        (502, b"Bad"),
        (403, {"error": "a\n\x1b[2J"}),
    ],
)
async def test_an_answer_that_is_no_hubs_is_one_line_and_sets_nothing_up(server, alice, answer):
    server.answers[ACCESS_PATH] = answer
    with pytest.raises(ObserverError) as refusal:
        await alice.connect(server.url, TOKEN)
    assert str(refusal.value).isprintable() and TOKEN not in str(refusal.value)
    assert len(server.asked) == 1 and not alice.memory.sync.is_connected


@pytest.mark.parametrize(
    "url",
    [
        "hub.invalid",
        "ftp://hub.invalid",
        "https://",
        "https://a:b@hub.invalid",
        "https://[",
        "http://127.0.0.1.invalid",
    ],
)
def test_a_wrong_or_unsafe_address_is_refused_before_anything_is_sent(url):
    with pytest.raises(UsageError):
        check_url(Connection(url=url))
