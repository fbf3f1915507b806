"""Runs claude-mem from a prepared folder: in a scratch home, with an empty environment, and only on loopback."""

import contextlib
import json
import shlex
import shutil
import socket
import sqlite3
import subprocess
import time
import urllib.request
import uuid
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import Any, Self

import psutil

from observer.records.times import to_iso
from scripts.benchmarks.speed.products import Command, Product, end, family
from tests.support.model_server import ModelServer, Request, Text

PATIENCE_SECONDS = 120

_OBSERVATION = """<observation><type>discovery</type><title>Step {0} of the work</title><subtitle>What it showed\
</subtitle><facts><fact>One fact about step {0}</fact></facts><narrative>The call showed how the code behaves.\
</narrative><concepts><concept>how-it-works</concept></concepts></observation>"""
_SUMMARY = "<summary><request>A fix</request><learned>Its cause</learned><completed>The fix</completed></summary>"
# Its own indexing takes most of a second for each observation, so Chroma is filled directly, in the same form.
_FILL_CHROMA = """
import itertools, json, sys, chromadb
collection = chromadb.PersistentClient(sys.argv[1]).create_collection("cm__claude-mem")
for batch in itertools.batched(map(json.loads, sys.stdin), 1000):
    collection.add(*map(list, zip(*batch)))
"""


class ClaudeMem(Product):
    def __init__(self, prepared: Path, folder: Path, project: Path) -> None:
        if len(psutil.net_if_addrs()) > 1:
            raise SystemExit("claude-mem is run only where there is no network but loopback. See docs/speed.md.")
        self._prepared, self._folder, self._project = prepared, folder, project
        self._plugin, self._data = prepared / "plugin", folder / ".claude-mem"
        self._hooks = json.loads((self._plugin / "hooks/hooks.json").read_bytes())["hooks"]
        self._worker: subprocess.Popen[bytes] | None = None
        self.model = ModelServer(self._reply)
        with socket.create_server(("127.0.0.1", 0)) as free:
            self._port = free.getsockname()[1]
        node = Path(shutil.which("node") or "/usr/bin/node").parent
        self.environ = {
            "HOME": str(folder),
            "PATH": f"{folder / '.local/bin'}:{bun(prepared).parent}:{node}:/usr/bin:/bin",
            "CLAUDE_PLUGIN_ROOT": str(self._plugin),
            "DO_NOT_TRACK": "1",
            "CLAUDE_MEM_TELEMETRY": "0",
            "ANONYMIZED_TELEMETRY": "False",
        }

    def __enter__(self) -> Self:
        self._data.mkdir()
        self._link(".claude/plugins/marketplaces/thedotmack/plugin", self._plugin)
        for file in (*(self._prepared / "model").glob("*.*"), self._prepared / "model/onnx/model.onnx"):
            self._link(f".cache/chroma/onnx_models/all-MiniLM-L6-v2/onnx/{file.name}", file)
        (uvx := self._folder / ".local/bin/uvx").parent.mkdir(parents=True)
        server = shlex.quote(str(self._prepared / "chroma/bin/chroma-mcp"))
        uvx.write_text(f'#!/bin/sh\nwhile [ "$1" != chroma-mcp ]; do shift || exit; done\nshift\nexec {server} "$@"\n')
        uvx.chmod(0o700)
        self.model.__enter__()
        return self

    def __exit__(self, *_: object) -> None:
        self._stop()
        self.model.__exit__()

    @property
    def processes(self) -> list[psutil.Process]:
        assert self._worker
        return family(self._worker.pid)

    def begin(self, *, chroma: bool) -> None:
        """Starts the worker as a child, with the command that its hooks would detach."""
        settings = {
            "PROVIDER": "openrouter",
            "OPENROUTER_BASE_URL": f"{self.model.url}/v1",
            "OPENROUTER_API_KEY": "dummy",
            "OPENROUTER_MODEL": "mock",
            "WORKER_PORT": str(self._port),
            "CHROMA_ENABLED": str(chroma).lower(),
            "TRANSCRIPTS_ENABLED": "false",
            "TELEGRAM_ENABLED": "false",
        }
        (self._data / "settings.json").write_text(json.dumps({f"CLAUDE_MEM_{k}": v for k, v in settings.items()}))
        command: Command = [bun(self._prepared), self._plugin / "scripts/worker-service.cjs", "--daemon"]
        nowhere = subprocess.DEVNULL
        self._worker = subprocess.Popen(
            command, env=self.environ, cwd=self._folder, stdin=nowhere, stdout=nowhere, stderr=nowhere
        )
        deadline = time.monotonic() + PATIENCE_SECONDS
        while self._worker.poll() is None and time.monotonic() < deadline:
            with contextlib.suppress(OSError):
                self.get("readiness")
                return
            time.sleep(0.1)
        raise RuntimeError("claude-mem's worker did not start.")

    def get(self, route: str) -> Any:
        with urllib.request.urlopen(f"http://127.0.0.1:{self._port}/api/{route}", timeout=PATIENCE_SECONDS) as answer:
            return json.load(answer)

    def fill(self, lessons: Sequence[tuple[str, str]]) -> None:
        """Takes titles and reasons. They are all recent, because its search looks back only 90 days."""
        self.begin(chroma=False)  # it makes the schema
        self._stop()
        session, name, now = str(uuid.uuid4()), self._project.name, int(time.time())
        with contextlib.closing(sqlite3.connect(self._data / "claude-mem.db")) as db, db:
            db.execute(
                """INSERT INTO sdk_sessions (content_session_id, memory_session_id, project, started_at,
                   started_at_epoch, status) VALUES (?1, ?1, ?2, ?3, ?4, 'completed')""",
                (session, name, to_iso(now), now * 1000),
            )
            db.executemany(
                """INSERT INTO observations (memory_session_id, project, type, title, narrative, facts, concepts,
                   files_read, files_modified, created_at, created_at_epoch)
                   VALUES (?, ?, 'discovery', ?, ?, '[]', '["how-it-works"]', '[]', '[]', ?, ?)""",
                ((session, name, *each, to_iso(at), at * 1000) for at, each in enumerate(lessons, now - len(lessons))),
            )

    def fill_chroma(self, vectors: Iterable[list[float]], kept: Path) -> None:
        """One vector for each observation that `fill` stored. `kept` holds the index for the next run."""
        name = self._project.name
        with contextlib.closing(sqlite3.connect(self._data / "claude-mem.db")) as db:
            rows = db.execute("SELECT id, title, narrative, created_at_epoch FROM observations ORDER BY id").fetchall()
        if not kept.exists():
            usual = {"doc_type": "observation", "project": name, "platform_source": "claude", "type": "discovery"}
            documents = (
                (f"obs_{n}_narrative", vector, usual | {"sqlite_id": n, "title": title, "created_at_epoch": at}, why)
                for (n, title, why, at), vector in zip(rows, vectors, strict=True)
            )
            command: Command = [self._prepared / "chroma/bin/python", "-c", _FILL_CHROMA, self._folder / "index"]
            subprocess.run(
                command, input="\n".join(map(json.dumps, documents)), env=self.environ, text=True, check=True
            )
            shutil.move(self._folder / "index", kept)
        shutil.copytree(kept, self._data / "chroma")
        (self._data / "chroma-sync-state.json").write_text(json.dumps({name: {"observations": len(rows)}}))

    def hook_commands(self, event: str) -> list[Command]:
        return [["bash", "-c", hook["command"]] for group in self._hooks[event] for hook in group["hooks"]]

    def mcp_command(self) -> Command:
        (server,) = json.loads((self._plugin / ".mcp.json").read_bytes())["mcpServers"].values()
        return [server["command"], *server["args"]]

    def _reply(self, request: Request) -> Text:
        is_summary = "MODE SWITCH" in request.body["messages"][-1]["content"][:200]
        return Text(_SUMMARY if is_summary else _OBSERVATION.format(len(self.model.requests)))

    def _link(self, name: str, target: Path) -> None:
        (self._folder / name).parent.mkdir(parents=True, exist_ok=True)
        (self._folder / name).symlink_to(target)

    def _stop(self) -> None:
        if self._worker and self._worker.poll() is None:
            started = self.processes
            self._worker.terminate()
            with contextlib.suppress(subprocess.TimeoutExpired):
                self._worker.wait(10)
            end(started)
            self._worker.wait()


def bun(prepared: Path) -> Path:
    return min(prepared.glob("node_modules/@oven/bun-*/bin/bun"))
