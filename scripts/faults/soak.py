"""Takes one daemon through many sessions, and checks that processes, descriptors and memory stay level.

    python -m scripts.faults.soak [--sessions 2000]

Each session has a transcript, five hooks, an MCP search and a call to a model on loopback. Every tenth also starts the
real hook and the real MCP relay, meets a trap, commits, asks why, and is handed over. The first quarter of the run
is its warm-up.
"""

import argparse
import json
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

import psutil

from observer.cli.install import launchers
from observer.store.config import save_settings
from scripts.faults import workload
from scripts.faults.machine import Machine
from tests.support.model_server import ModelServer
from tests.support.repos import make_repo
from tests.support.stories import Story

SAMPLES = 8
MOST_PROCESSES = 3  # the daemon, the embedding model, and the worker that calls the model
SPARE_DESCRIPTORS = 4  # a connection may be closing as the sample is taken
MEMORY_GROWTH = 1.15  # caches fill up, and the vector index holds every lesson


class Sample(NamedTuple):
    sessions: int
    processes: int
    descriptors: int
    threads: int
    megabytes: int


def run(folder: Path, sessions: int) -> Iterator[Sample]:
    repos = [make_repo(folder / "work" / f"project-{n}", {"README.md": "A shop\n"}) for n in range(3)]
    with ModelServer(workload.reply) as model, Machine(folder) as machine:
        save_settings(machine.home, "model", model.settings(daily_budget_usd=1000, daily_calls=10**6))
        launchers.write(machine.home)
        if not machine.start():
            raise RuntimeError(machine.last_words)
        for done in range(1, sessions + 1):
            story = Story(repos[done % len(repos)], session=f"session-{done}", at=time.time())
            if done % 10 == 0:
                # First, since a short last turn may wait minutes for more work before the model is asked.
                workload.trap(story, workload.topic(done))
                workload.add_commit(Path(story.cwd), workload.explained(done), time.time(), time.time())
            _play(machine, workload.debug(story, workload.topic(done)), workload.topic(done))
            if done % 10 == 0:
                _carry_on(machine, story)
                _run_launchers(machine, story)
            if done % (sessions // SAMPLES) == 0:
                if not machine.settle(done):
                    raise RuntimeError(f"The daemon ended: {machine.last_words}")
                if not model.requests:
                    raise RuntimeError("The model was never asked.")
                model.requests.clear()
                yield _sample(machine, done)
        if problems := machine.problems():
            raise RuntimeError(problems)


def leaks(samples: list[Sample]) -> list[str]:
    warm, *later = samples[SAMPLES // 4 - 1 :]
    most = {
        "processes": MOST_PROCESSES,
        "descriptors": warm.descriptors + SPARE_DESCRIPTORS,
        "megabytes": warm.megabytes * MEMORY_GROWTH,
    }
    return [f"{name} grew: {warm}, {sample}" for sample in later for name in most if getattr(sample, name) > most[name]]


def _play(machine: Machine, story: Story, name: str) -> None:
    machine.hook("SessionStart", story, source="startup")
    machine.hook("UserPromptSubmit", story, prompt=story.events[0].text)
    call = {
        "tool_name": "Bash",
        "tool_use_id": story.session,
        "tool_input": {"command": f"pytest tests/test_{name}.py"},
    }
    machine.hook("PostToolUseFailure", story, error=f"Exit code 1\n{workload.failure(name)}", **call)
    machine.tool(story.cwd, "search", query=f"why is the {name} off by a cent?")
    path = str(story.save(machine.claude))
    machine.hook("Stop", story, transcript_path=path)
    machine.hook("SessionEnd", story, transcript_path=path)


def _carry_on(machine: Machine, story: Story) -> None:
    machine.hook("UserPromptSubmit", Story(story.cwd, session=f"after-{story.session}"), prompt="continue")
    machine.tool(story.cwd, "why", at="README.md:1")


def _run_launchers(machine: Machine, story: Story) -> None:
    scripts = launchers.folder(machine.home)
    for command, message in (
        ([scripts / "observer-hook", "claude-code", "SessionStart"], {"session_id": story.session, "cwd": story.cwd}),
        ([scripts / "observer-mcp"], {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}),
    ):
        line = f"{json.dumps(message)}\n".encode()
        subprocess.run(command, input=line, env=machine.environ, cwd=story.cwd, check=True, stdout=subprocess.DEVNULL)


def _sample(machine: Machine, sessions: int) -> Sample:
    assert machine.process
    daemon = psutil.Process(machine.process.pid)
    family = [daemon, *daemon.children(recursive=True)]
    return Sample(
        sessions,
        processes=len(family),
        descriptors=sum(process.num_fds() for process in family),
        threads=sum(process.num_threads() for process in family),
        megabytes=sum(process.memory_info().rss for process in family) // 2**20,
    )


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--sessions", type=int, default=2000)
    samples = []
    with tempfile.TemporaryDirectory(prefix="observer-soak-") as folder:
        for sample in run(Path(folder).resolve(), max(parser.parse_args().sessions, SAMPLES)):
            samples.append(sample)
            print(sample, flush=True)
    sys.exit("\n".join(leaks(samples)) or None)


if __name__ == "__main__":
    main()
