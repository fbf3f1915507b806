"""A developer's machine in a scratch folder: a home, a data folder and a daemon that sees nothing else."""

import contextlib
import json
import sqlite3
import subprocess
import sys
import time
from collections.abc import Iterator
from pathlib import Path
from typing import Any, Self

from observer import hook
from observer.memory import client
from observer.records.codec import Json
from observer.store.home import Home
from tests.support import CHECKOUT
from tests.support.stories import Story

PATIENCE_SECONDS = 240


class Machine:
    def __init__(self, folder: Path, home: Path | None = None) -> None:
        self.folder, self.home, self.claude = folder, Home.at(home or folder / "observer"), folder / ".claude"
        self.process: subprocess.Popen[bytes] | None = None
        self.environ = {
            "HOME": str(folder),
            "OBSERVER_HOME": str(self.home.path),
            "PATH": "/usr/bin:/bin",
            "LANG": "C.UTF-8",
            "HF_HOME": str(CHECKOUT / ".cache" / "huggingface"),
            "HF_HUB_OFFLINE": "1",
            "PYTHONPATH": f"{CHECKOUT / 'tests/support/offline'}:{CHECKOUT}",
        }
        (self.claude / "projects").mkdir(parents=True, exist_ok=True)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.stop()

    @property
    def is_up(self) -> bool:
        return self.process is not None and self.process.poll() is None

    @property
    def last_words(self) -> str:
        return (self.folder / "stderr").read_text(encoding="utf-8")

    def start(self, prelude: str = "", wrapper: tuple[str, ...] = ()) -> bool:
        """`prelude` is Python that runs first in the daemon's process. False if it ends before it is ready."""
        code = f"{prelude}\nfrom observer.__main__ import main\nmain()"
        with (self.folder / "stderr").open("wb") as errors:
            command = [*wrapper, sys.executable, "-P", "-c", code, "daemon"]
            self.process = subprocess.Popen(command, env=self.environ, stdin=subprocess.DEVNULL, stderr=errors)
        return any(client.is_ready(self.home) for _ in self.while_up())

    def stop(self) -> None:
        """Also a daemon that a command or a hook started."""
        if self.process:
            self.process.terminate()
            try:
                self.process.wait(60)
            except subprocess.TimeoutExpired:
                self.process.kill()
                self.process.wait()
        client.stop_daemon(self.home)

    def while_up(self) -> Iterator[None]:
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self.is_up:
            yield
            if time.monotonic() > deadline:
                raise TimeoutError(f"The daemon is stuck: {self.get('status')}")
            time.sleep(0.1)

    def settle(self, sessions: int, *, model: bool = True) -> bool:
        """Waits until that many sessions are stored and nothing is pending. False if the daemon ends first."""
        for _ in self.while_up():
            with contextlib.suppress(client.DaemonDownError):
                if self.count("sessions") >= sessions:
                    status = self.get("status")
                    if not (status["pending"] or (model and status["queue"]["model"])):
                        return True
        return False

    def get(self, route: str, **query: Any) -> Any:
        return client.request(self.home, "GET", f"/api/{route}", query=query, timeout=PATIENCE_SECONDS)

    def problems(self) -> str:
        return "\n".join(f"{problem['message']} {problem['remedy']}" for problem in self.get("status")["problems"])

    def job(self, name: str, **arguments: Any) -> Json:
        """Empty if the daemon ends first."""
        with contextlib.suppress(client.DaemonDownError):
            for line in client.stream(self.home, "POST", f"/api/jobs/{name}", body=arguments):
                if "result" in line:
                    return dict(line["result"])
        return {}

    def command(self, folder: Path, *arguments: str) -> None:
        command = [sys.executable, "-P", "-m", "observer", *arguments]
        subprocess.run(command, env=self.environ, cwd=folder, check=True, capture_output=True)

    def hook(self, event: str, story: Story, **fields: Any) -> str:
        """What Claude Code's hook would print, without its deadline."""
        payload = {"hook_event_name": event, "session_id": story.session, "cwd": story.cwd, **fields}
        return self.post(f"/hook/claude-code/{event}", payload)

    def tool(self, folder: Path | str, name: str, **arguments: Any) -> str:
        """The text of an MCP call made in that folder."""
        call = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": {"name": name, "arguments": arguments}}
        headers = f"Accept: application/json, text/event-stream\r\nX-Observer-Cwd: {folder}\r\n"
        return str(json.loads(self.post("/mcp", call, headers))["result"]["content"][0]["text"])

    def post(self, target: str, body: Json, headers: str = "") -> str:
        sent = json.dumps(body).encode()
        status, answer = hook.exchange(str(self.home.path), target, sent, headers, PATIENCE_SECONDS)
        if status != 200:
            raise ConnectionError(f"{target} answered {status}: {answer!r}")
        return answer.decode()

    def rows(self, statement: str) -> list[Any]:
        with contextlib.closing(sqlite3.connect(f"{self.home.database.as_uri()}?mode=ro", uri=True, timeout=60)) as db:
            return db.execute(statement).fetchall()

    def count(self, source: str) -> int:
        return int(self.rows(f"SELECT count(*) FROM {source}")[0][0])
