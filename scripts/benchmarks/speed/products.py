"""A product as an agent meets it: through its hook commands and its MCP server, each a real process."""

import json
import subprocess
import uuid
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from pathlib import Path
from typing import Any

import psutil

from observer.cli.install import launchers
from observer.records.codec import Json
from scripts.faults.machine import Machine
from tests.support import CHECKOUT

Command = Sequence[str | Path]


class Connection:
    """One agent's MCP session. Only bare JSON lines are exchanged, so that no client library is timed."""

    def __init__(self, process: subprocess.Popen[bytes]) -> None:
        self._process = process
        client = {"name": "benchmark", "version": "1"}
        self._ask("initialize", protocolVersion="2025-06-18", capabilities={}, clientInfo=client)
        self._send({"method": "notifications/initialized"})
        self._ask("tools/list")
        self._ask("ping")  # the greetings may come from a file, while the server is still loading

    @property
    def processes(self) -> list[psutil.Process]:
        return family(self._process.pid)

    def search(self, query: str, **more: object) -> str:
        result = self._ask("tools/call", name="search", arguments={"query": query, **more})
        text: str = result["content"][0]["text"]
        if result.get("isError") or "#" not in text:  # both products list ids so
            raise RuntimeError(f"The search for {query!r} found nothing: {text}")
        return text

    def _ask(self, method: str, **params: object) -> Any:
        assert self._process.stdout
        self._send({"id": str(uuid.uuid4()), "method": method, "params": params})
        return json.loads(self._process.stdout.readline())["result"]

    def _send(self, message: Json) -> None:
        assert self._process.stdin
        self._process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self._process.stdin.flush()


class Product:
    environ: dict[str, str]

    def hook_commands(self, event: str) -> list[Command]:
        raise NotImplementedError

    def mcp_command(self) -> Command:
        raise NotImplementedError

    def run_hook(self, event: str, cwd: Path, **fields: object) -> bytes:
        """All that Claude Code would run for the event, at once. Without a `session_id`, in a new session."""
        names = {"session_id": str(uuid.uuid4()), "tool_use_id": str(uuid.uuid4())}
        payload = json.dumps({"hook_event_name": event, "cwd": str(cwd), **names, **fields}).encode()
        running = [self._start(command, cwd) for command in self.hook_commands(event)]
        for process in running:
            assert process.stdin
            process.stdin.write(payload)
            process.stdin.close()
            process.stdin = None
        answer = b"".join(process.communicate()[0] for process in running)
        if any(process.returncode for process in running):
            raise RuntimeError(f"The {event} hook failed: {answer!r}")
        return answer

    @contextmanager
    def connect(self, cwd: Path) -> Iterator[Connection]:
        with self._start(self.mcp_command(), cwd) as process:
            try:
                yield Connection(process)
            finally:
                end(family(process.pid))

    def _start(self, command: Command, cwd: Path) -> subprocess.Popen[bytes]:
        pipe = subprocess.PIPE
        return subprocess.Popen(command, cwd=cwd, env=self.environ, stdin=pipe, stdout=pipe, stderr=subprocess.DEVNULL)


class Observer(Machine, Product):
    def __init__(self, folder: Path, home: Path | None) -> None:
        super().__init__(folder, home)
        self.environ["PYTHONPATH"] = str(CHECKOUT)  # without the tests' audit hook, which would be timed too

    @property
    def processes(self) -> list[psutil.Process]:
        assert self.process
        return family(self.process.pid)

    def begin(self) -> None:
        if not (self.start() and self.settle(0)):
            raise RuntimeError(f"The daemon ended: {self.last_words}")

    def hook_commands(self, event: str) -> list[Command]:
        return [[launchers.folder(self.home) / "observer-hook", "claude-code", event]]

    def mcp_command(self) -> Command:
        return [launchers.folder(self.home) / "observer-mcp"]


def family(pid: int) -> list[psutil.Process]:
    parent = psutil.Process(pid)
    return [parent, *parent.children(recursive=True)]


def resident(processes: Iterable[psutil.Process]) -> int:
    return sum(process.memory_info().rss for process in processes)


def end(processes: Sequence[psutil.Process]) -> None:
    for process in processes:
        try:
            process.kill()
        except psutil.NoSuchProcess:
            continue
