"""Drive a real coding-agent client through a scripted scenario against the mock model.

The client gets a scratch HOME, a scratch git repository, a dummy key and none of the
caller's environment. Scenario commands really run.
"""

from __future__ import annotations

import contextlib
import json
import os
import signal
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from tests.support import CHECKOUT
from tests.support.harness.clients import CLIENTS
from tests.support.harness.mock_model import Call, Json, MockModel, Reply, Request

HERE = Path(__file__).resolve().parent
PROGRAMS = CHECKOUT / ".cache" / "clients" / "node_modules" / ".bin"


def is_isolated() -> bool:
    """True when loopback is the only interface that could carry traffic."""
    inert = ("tunl", "sit", "gre", "erspan", "ip_vti", "ip6")  # stubs some kernels add to every namespace
    return all(name == "lo" or name.startswith(inert) for _, name in socket.if_nameindex())


def load(name: str) -> Json:
    return json.loads((HERE / "scenarios" / f"{name}.json").read_text())


@dataclass
class Result:
    returncode: int
    stdout: str
    stderr: str
    seconds: float
    timed_out: bool = False
    requests: Sequence[Request] = ()
    steps_left: int = 0
    check_passed: bool = True

    @property
    def ok(self) -> bool:
        return self.returncode == 0 and not self.timed_out and self.steps_left == 0 and self.check_passed

    def first_seen(self, text: str) -> str | None:
        """Label of the first scripted request containing `text`; "main:2" follows two replies."""
        scripted = (r for r in self.requests if r.label.startswith(("main:", "subagent:")))
        return next((r.label for r in scripted if text in r.text), None)


class Lab:
    """One user's scratch home with a repository in it, the clients they run there, and one mock model."""

    def __init__(self, clients: Sequence[str], scratch: Path) -> None:
        if not is_isolated():
            raise RuntimeError("real clients only run in a loopback-only network namespace: use scripts/test --all")
        self.home = scratch.resolve() / "home"
        self.repo = self.home / "work" / "shop"
        for folder in (self.home, scratch / "tmp", scratch / "bin"):
            folder.mkdir(parents=True)
        self.model = MockModel(self._respond, scratch / "requests.jsonl")
        self.clients = {name: CLIENTS[name](self.home, self.repo, self.model.url) for name in clients}
        self.client_env = {name: client.configure() for name, client in self.clients.items()}
        for program in ("node", *(client.program for client in self.clients.values())):
            (scratch / "bin" / program).symlink_to((PROGRAMS / program).resolve(strict=True))
        (scratch / "bin" / "python3").symlink_to(Path(sys.executable).resolve())
        self.env = {
            "HOME": str(self.home),
            "TMPDIR": str(scratch / "tmp"),
            "PATH": os.pathsep.join([str(scratch / "bin"), "/usr/bin", "/bin"]),
            "SHELL": "/bin/bash",
            "LANG": "C.UTF-8",
            "TERM": "dumb",
        }
        self.answer_observer: Callable[[Request], Reply] = lambda _: Reply(say="{}")
        self._turn: Json = {}
        self._cursor: dict[str, int] = {}
        (self.home / ".gitconfig").write_text("[user]\nname = Dev\nemail = dev@example.com\n")
        self.move_to_new_repo(self.repo)

    def __enter__(self) -> Lab:
        self.model.__enter__()
        return self

    def __exit__(self, *exc: object) -> None:
        self.model.__exit__(*exc)

    @contextlib.contextmanager
    def without(self, name: str) -> Iterator[None]:
        """Takes that client off PATH."""
        link = self.home.parent / "bin" / self.clients[name].program
        hidden = link.rename(link.with_suffix(".hidden"))
        yield
        hidden.rename(link)

    def move_to_new_repo(self, path: Path) -> None:
        self.repo = path
        for client in self.clients.values():
            client.repo = path
        for name, lines in load("shop")["files"].items():
            (self.repo / name).parent.mkdir(parents=True, exist_ok=True)
            (self.repo / name).write_text("".join(f"{line}\n" for line in lines))
        for args in (["init", "-qb", "main"], ["add", "."], ["commit", "-qm", "Add webhook delivery"]):
            subprocess.run(["git", *args], cwd=self.repo, env=self.env, check=True)

    def run(self, argv: Sequence[str | Path], stdin: str = "", timeout: float = 200, **env: str) -> Result:
        """Run any command in the repository."""
        started, timed_out = time.monotonic(), False
        # Files, not pipes: a daemon started by a hook would hold a pipe open.
        with tempfile.TemporaryFile() as out, tempfile.TemporaryFile() as err:
            process = subprocess.Popen(
                argv,
                cwd=self.repo,
                env=self.env | env,
                stdin=subprocess.PIPE,
                stdout=out,
                stderr=err,
                start_new_session=True,
            )
            try:
                process.communicate(stdin.encode(), timeout)
            except subprocess.TimeoutExpired:
                timed_out = True
            finally:
                if process.poll() is None:
                    with contextlib.suppress(ProcessLookupError):
                        os.killpg(process.pid, signal.SIGKILL)
                    process.wait()
            out.seek(0)
            err.seek(0)
            stdout, stderr = (stream.read().decode(errors="replace") for stream in (out, err))
        return Result(process.returncode, stdout, stderr, time.monotonic() - started, timed_out)

    def play(self, name: str, turn: Json) -> Result:
        """Launch the client once for one scenario turn. A turn's "argv" replaces the default arguments, and its "shell"
        the whole command. If it "breaks_off", the model refuses every request after the last step."""
        self._turn, self._cursor = turn, {"main": 0, "subagent": 0}
        self.client = self.clients[name]
        seen = len(self.model.requests)
        argv = turn.get("argv") or self.client.argv(turn["prompt"], turn.get("resume", False))
        command = ["sh", "-c", turn["shell"]] if "shell" in turn else [self.client.program, *argv]
        result = self.run(command, **self.client_env[name])
        result.requests = self.model.requests[seen:]
        result.steps_left = sum(len(self._steps(who)) - done for who, done in self._cursor.items())
        if "check" in turn:
            result.check_passed = self.run(["sh", "-c", turn["check"]]).ok
        return result

    def _steps(self, who: str) -> list[Json]:
        script = self._turn if who == "main" else self._turn.get("subagent", {})
        return list(script.get("steps", []))

    def _respond(self, request: Request) -> Reply:
        if "<observer-request>" in request.user_text:
            request.label = "observer"
            return self.answer_observer(request)
        subagent = self._turn.get("subagent")
        who = "subagent" if subagent and subagent["prompt"] in request.user_text else "main"
        index, steps = self._cursor.get(who, 0), self._steps(who)
        from_agent = any(tool in request.tools for tool in self.client.shell_tools)
        if from_agent and index >= len(steps) and self._turn.get("breaks_off"):
            request.label = f"{who}:{index}"
            raise RuntimeError("You have hit your usage limit.")
        if index >= len(steps) or not (from_agent):
            request.label = "side"  # titles, summaries and anything after the script's end
            return Reply(say=self._turn.get("side", "Flaky webhook test"))
        request.label = f"{who}:{index}"
        step = steps[index]
        calls = tuple(
            Call(a["name"], a["input"], a.get("namespace")) if a["tool"] == "raw" else self.client.call(a, request)
            for a in step.get("calls", [])
        )
        self._cursor[who] += 1
        return Reply(step.get("think", ""), step.get("say", ""), calls)
