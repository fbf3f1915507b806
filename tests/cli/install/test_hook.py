"""The hook against a stand-in daemon, so that every way of misbehaving can be staged."""

import contextlib
import json
import os
import socket
import subprocess
import threading

import pytest

from observer.cli.install import launchers
from observer.memory import wake
from tests.support.secrets import SECRETS

ANSWER = '{"additionalContext": "Zoë was here"}'.encode()


def reply(body, status=200, length=None):
    return b"HTTP/1.1 %d X\r\ncontent-length: %d\r\n\r\n%b" % (status, length or len(body), body)


@pytest.fixture
def hook(home):
    home.create()
    home.stopped.touch()
    launchers.write(home)

    def run(*arguments, stdin=b"{}"):
        command = [launchers.folder(home) / "observer-hook", *arguments]
        result = subprocess.run(command, input=stdin, capture_output=True, timeout=30, env={"LANG": "C"})
        assert (result.returncode, result.stderr) == (0, b"")
        return result.stdout

    return run


@contextlib.contextmanager
def daemon(path, answer):
    """Answers one request with these bytes, or with None never. Yields what it received."""
    received = bytearray()
    with socket.socket(socket.AF_UNIX) as server, contextlib.chdir(path.parent):
        server.bind(path.name)
        server.listen()

        def serve():
            with server.accept()[0] as connection, connection.makefile("rb") as request:
                head = b"".join(iter(request.readline, b"\r\n"))
                received.extend(head + request.read(int(head.rpartition(b"Content-Length:")[2])))
                connection.sendall(answer)

        if answer is not None:
            threading.Thread(target=serve, daemon=True).start()
        yield received


@pytest.mark.parametrize("stdin", [b"", b"not json \xff", b"x" * 3_000_000], ids=["empty", "broken", "huge"])
def test_it_passes_input_and_answer_through_untouched(home, hook, stdin):
    with daemon(home.socket, reply(ANSWER)) as received:
        assert hook("copilot", "postToolUse", stdin=stdin) == ANSWER
    assert received.startswith(b"POST /hook/copilot/postToolUse HTTP/1.0\r\n")
    assert received.endswith(b"Content-Length: %d\r\n" % len(stdin) + stdin)


def test_it_follows_the_link_to_a_shorter_socket(home, hook, tmp_path_factory):
    short = tmp_path_factory.mktemp("s") / "s"
    home.socket.symlink_to(short)
    with daemon(short, reply(ANSWER)):
        assert hook("codex", "Stop") == ANSWER


@pytest.mark.parametrize(
    "answer",
    [None, b"", b"nonsense", reply(b"Internal Server Error", 500), reply(ANSWER[:9], length=len(ANSWER))],
    ids=["hung", "closed", "nonsense", "error", "cut off"],
)
def test_a_broken_daemon_gets_silence_and_success(home, hook, answer):
    with daemon(home.socket, answer):
        assert hook("claude-code", "PostToolUse") == b""


@pytest.mark.parametrize("arguments", [(), ("--help",), ("claude-code", "Stop", "--extra")])
def test_wrong_arguments_never_block(hook, arguments):
    assert hook(*arguments) == b""


def test_input_that_never_ends_is_not_waited_for(home, hook):
    command = [launchers.folder(home) / "observer-hook", "codex", "Stop"]
    with subprocess.Popen(command, stdin=subprocess.PIPE) as process:
        assert process.wait(timeout=30) == 0


def test_a_stopped_daemon_stays_stopped_and_nothing_is_written(home, hook):
    before = sorted(home.path.rglob("*"))
    assert hook("claude-code", "SessionStart", stdin=b'{"prompt": "private"}') == b""
    assert sorted(home.path.rglob("*")) == before


def test_a_full_disk_starts_no_daemon(home, hook):
    home.stopped.unlink()
    command = ["sh", "-c", 'ulimit -f 0; exec "$0" cursor stop', launchers.folder(home) / "observer-hook"]
    result = subprocess.run(command, input=b"{}", capture_output=True, timeout=30)
    assert (result.returncode, result.stdout, result.stderr) == (0, b"", b"")
    assert not home.crash_log.exists()
    assert not list(home.spool.glob("*.json"))


def test_cursors_events_are_spooled_without_their_secrets(home):
    home.create()
    for secret in SECRETS:
        payload = {"prompt": secret.text, "tool_output": json.dumps({"output": secret.text}), "user_email": "a@b.c"}
        wake.spool(str(home.path), "cursor", "postToolUse", json.dumps(payload).encode())
    files = sorted(home.spool.iterdir())
    assert len(files) == len(SECRETS)
    for file, secret in zip(files, SECRETS, strict=True):
        event = json.loads(file.read_text())
        assert file.name.endswith(".cursor.postToolUse.json")
        assert file.stat().st_mode & 0o777 == 0o600
        assert event.keys() == {"prompt", "tool_output", "observer_spooled", "observer_secrets"}
        assert secret.value not in event["prompt"] + json.loads(event["tool_output"])["output"]


@pytest.fixture
def starts(home, monkeypatch, tmp_path):
    """In place of Python, a program that dies at once: each run leaves one byte in a pipe."""
    home.create()
    os.mkfifo(tmp_path / "starts")
    pipe = os.open(tmp_path / "starts", os.O_RDWR)
    (tmp_path / "python").write_text(f"#!/bin/sh\nprintf x >{tmp_path}/starts\n")
    (tmp_path / "python").chmod(0o755)
    monkeypatch.setattr(wake.sys, "executable", str(tmp_path / "python"))
    yield pipe
    os.close(pipe)


def test_a_daemon_that_cannot_run_is_not_started_over_and_over(home, starts, monkeypatch):
    now = 1_800_000_000.0
    monkeypatch.setattr(wake.time, "time", lambda: now)
    expected = []
    for _ in range(100):
        expected.append(wake.wake(str(home.path)))
        now += 1
    assert len((home.path / wake.STARTS).read_text().split()) == wake.MOST_STARTS
    assert [os.read(starts, 1) for _ in range(wake.MOST_STARTS)] == [b"x"] * wake.MOST_STARTS
    assert expected[0] and not expected[-1]

    now += wake.MOST_STARTS_WITHIN_SECONDS
    assert wake.wake(str(home.path))
    assert os.read(starts, 100) == b"x"


def test_the_names_shared_with_the_daemon_agree(home):
    assert home.stopped.name == wake.STOPPED
    assert home.crash_log.name == wake.CRASH_LOG
