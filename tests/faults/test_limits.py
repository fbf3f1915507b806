"""The daemon refuses what is past a stated limit, names the limit, and serves the next request."""

import contextlib
import json
import socket

from observer.daemon.api import MAX_BODY_BYTES
from observer.recall.search.query import MAX_QUERY
from tests.support.faults import assert_recall_works, learned, work

MCP = "Accept: application/json, text/event-stream\r\n"


def send(machine, request_line, body=b"", headers=""):
    """The status and body, also of an answer that comes before the request is wholly sent."""
    head = f"{request_line} HTTP/1.0\r\nHost: localhost\r\nContent-Type: application/json\r\n{headers}"
    with socket.socket(socket.AF_UNIX) as connection, connection.makefile("rb") as answer:
        connection.connect(str(machine.home.socket.resolve()))
        with contextlib.suppress(ConnectionError):
            connection.sendall(f"{head}Content-Length: {len(body)}\r\n\r\n".encode() + body)
        status = int(answer.readline().split()[1])
        length = dict(line.lower().split(b":", 1) for line in iter(answer.readline, b"\r\n")).get(b"content-length")
        return status, answer.read(int(length or -1)).decode()


def test_each_limit_is_a_clear_refusal(machine, repo):
    assert machine.start()
    learned(machine, work(machine, repo, 1))
    huge, deep = b" " * (MAX_BODY_BYTES + 1), b"[" * 100_000

    for route in ("/api/events", "/api/jobs/index", "/hook/claude-code/PostToolUse"):
        status, answer = send(machine, f"POST {route}", huge)
        assert status == 413 and "larger than 16 MB" in json.loads(answer)["error"]
    assert send(machine, "POST /mcp", b" " * (4 * 2**20 + 1), MCP)[0] == 413

    assert send(machine, "POST /hook/claude-code/PostToolUse", deep) == (200, "")
    for route in ("/api/events", "/api/jobs/index", "/mcp"):
        assert send(machine, f"POST {route}", deep, MCP)[0] == 400

    longest = "cent " * (MAX_QUERY // 5)
    assert "#" in machine.tool(repo, "search", query=longest)
    assert "100,000" in machine.tool(repo, "search", query=longest + "s")
    assert send(machine, f"GET /api/search?project={repo}&q={'cent+' * 10_000}")[0] == 200
    assert send(machine, f"GET /api/search?project={repo}&q={'cent+' * 30_000}")[0] == 400
    assert "4,000" in machine.tool(repo, "remember", text="cent " * 1000)

    assert_recall_works(machine, repo, 1)
    assert "Traceback" not in machine.home.log.read_text()
