"""Starts, reaches and stops the daemon of one data folder.

The daemon is whoever holds that folder's lock and answers on the socket inside it; a pid or a port proves nothing.
"""

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import time
from collections.abc import Iterator, Mapping
from typing import Any
from urllib.parse import urlencode

from observer.records import problems
from observer.records.codec import Json
from observer.records.problems import ObserverError
from observer.store.home import Home
from observer.store.lock import holder

START_SECONDS = 60
STOP_SECONDS = 15


class DaemonDownError(ObserverError):
    """Nothing answered on the socket."""


def is_running(home: Home) -> bool:
    current = holder(home)
    return current is not None and current.role == "daemon"


def is_ready(home: Home, patience: float = START_SECONDS) -> bool:
    """False while no daemon listens. One that listens and never answers is an error."""
    try:
        return bool(request(home, "GET", "/api/ready", timeout=min(patience, START_SECONDS)))
    except DaemonDownError as error:
        if isinstance(error.__cause__, TimeoutError):
            raise
        return False


def request(home: Home, method: str, path: str, *, timeout: float = 30, **sent: Any) -> Any:
    """The daemon's JSON answer. A refusal is raised as the error that it was in the daemon."""
    return next(stream(home, method, path, timeout=timeout, **sent))


def stream(
    home: Home, method: str, path: str, *, query: Json | None = None, body: Any = None, timeout: float | None = None
) -> Iterator[Any]:
    """Each line of an answer in JSON Lines, as it arrives."""
    import http.client  # not httpx, whose import takes longer than most commands do

    parameters = urlencode({key: value for key, value in (query or {}).items() if value not in (None, "")}, doseq=True)
    try:
        with contextlib.closing(http.client.HTTPConnection("localhost")) as connection:
            connection.sock = socket.socket(socket.AF_UNIX)
            connection.sock.settimeout(timeout)
            connection.sock.connect(os.path.realpath(home.socket))
            connection.request(method, f"{path}?{parameters}", None if body is None else json.dumps(body).encode())
            with connection.getresponse() as answer:
                for line in answer:
                    yield _decoded(line, succeeded=answer.status < 300)
    except (OSError, http.client.HTTPException) as error:
        raise DaemonDownError("The daemon does not answer. Run `observer stop`, then `observer start`.") from error


def _decoded(line: bytes, *, succeeded: bool) -> Any:
    try:
        value = json.loads(line)
    except ValueError:
        raise ObserverError("The daemon failed. `observer logs` shows why.") from None
    if not succeeded or (isinstance(value, dict) and "error" in value):
        raise getattr(problems, value.get("kind", ""), ObserverError)(value["error"])
    return value


def start_daemon(home: Home, environ: Mapping[str, str] | None = None) -> bool:
    """Returns once the daemon is watching and answers. False if it was running already."""
    home.create()
    home.stopped.unlink(missing_ok=True)
    child = None
    if not is_running(home):
        with open(os.open(home.crash_log, os.O_WRONLY | os.O_CREAT | os.O_TRUNC, 0o600), "wb") as errors:
            child = subprocess.Popen(
                [sys.executable, "-P", "-m", "observer", "daemon"],
                env={**(os.environ if environ is None else environ), "OBSERVER_HOME": str(home.path)},
                cwd="/",
                stdin=subprocess.DEVNULL,
                stdout=subprocess.DEVNULL,
                stderr=errors,
                start_new_session=True,
            )
    deadline = time.monotonic() + START_SECONDS
    while time.monotonic() < deadline:
        with contextlib.suppress(DaemonDownError):
            pid = request(home, "GET", "/api/ready", timeout=START_SECONDS)["pid"]
            return child is not None and child.pid == pid
        if (child is None or child.poll() is not None) and not is_running(home):
            if child is None:  # the one that was running has just stopped
                return start_daemon(home, environ)
            said = home.crash_log.read_text(encoding="utf-8", errors="replace").strip().splitlines()
            unsaid = f"The daemon stopped as it started. Check the free space in {home.path}, or run `observer daemon`."
            raise ObserverError(said[-1].removeprefix("observer: ") if said else unsaid)
        time.sleep(0.05)
    raise ObserverError(f"The daemon was not ready after {START_SECONDS} s. `observer logs` shows what it is doing.")


def stop_daemon(home: Home) -> bool:
    """Returns once the lock is free. False if no daemon was running."""
    current = holder(home)
    if current is None or current.role != "daemon":
        return False
    for signals in ((signal.SIGTERM, signal.SIGCONT), (signal.SIGKILL,)):
        for number in signals:
            with contextlib.suppress(ProcessLookupError):
                os.kill(current.pid, number)
        deadline = time.monotonic() + STOP_SECONDS
        while time.monotonic() < deadline:
            if holder(home) != current:
                return True
            time.sleep(0.02)
    raise ObserverError(f"The daemon (pid {current.pid}) does not stop. It may be waiting for a disk; try again.")
