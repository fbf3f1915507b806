"""Times the installed hook against a bare `python -I -S` start, in turns within one run.

    python -m scripts.benchmarks.hooks [--observations N] [--runs N]

The daemon is real and holds one project of N made-up observations, a recorded bug hunt, and recent sessions that make
a handbook and leave work to hand over. Each run is a new session, so nothing is left out for having been said before.
The bug is back in the working tree. The ratio is of medians; the first run, for which the daemon has nothing at hand,
is shown beside it. It works in a temporary home, and exits 1 if a ratio is over its limit.
"""

import argparse
import asyncio
import json
import os
import random
import statistics
import subprocess
import sys
import tempfile
import time
import uuid
from pathlib import Path
from typing import NamedTuple

from observer.cli.install import launchers
from observer.memory import client
from observer.memory.facade import Memory
from observer.records.codec import Json
from observer.records.observations import ObservationType
from observer.store.home import Home
from tests.support import CHECKOUT, shelf
from tests.support.repos import make_repo
from tests.support.stories import ROUNDING_FAILURE, Story, invoice_rounding

RECENT_SESSIONS = 30
PASSING = {"tool_name": "Bash", "tool_input": {"command": "pytest"}, "tool_response": {"stdout": "8 passed\n" * 400}}
FAILING = {"tool_name": "Bash", "tool_input": {"command": "pytest"}, "error": f"Exit code 1\n{ROUNDING_FAILURE}"}
ROUNDING_UP = {"old_string": "    return round(total, 2)", "new_string": "    return math.ceil(total * 100) / 100"}
EDITING = {"tool_name": "Edit", "tool_input": {"file_path": "shop/invoice.py", **ROUNDING_UP}, "tool_response": {}}
FILES = {
    "shop/prices.py": "def parse_price(text):\n    return float(text)\n",
    "shop/invoice.py": "def to_cents(total):\n    return round(total, 2)\n",
    "tests/test_invoice.py": "def test_total(total, ledger):\n    assert total == ledger.total\n",
}


class Case(NamedTuple):
    event: str
    fields: Json
    limit: int  # in bare starts
    says: tuple[str, ...] = ()  # parts of the answer; with none there must be no answer

    def is_right(self, answer: bytes) -> bool:
        return all(part.encode() in answer for part in self.says) if self.says else not answer


CASES = {
    "turn end": Case("Stop", {}, 2),
    "passing command": Case("PostToolUse", PASSING, 2),
    "failure seen before": Case("PostToolUseFailure", FAILING, 2, ("parse_price",)),
    "edit that was undone": Case("PostToolUse", EDITING, 2, ("undone before",)),
    "prompt": Case(
        "UserPromptSubmit", {"prompt": "Why is the invoice total off by a cent again?"}, 4, ("parse_price",)
    ),
    "briefing": Case("SessionStart", {"source": "startup"}, 4, ("Add a CSV export", "pytest -q", "mise exec", "tabs")),
    "hand-over": Case("UserPromptSubmit", {"prompt": "continue"}, 4, ("Add a CSV export", "shop/export.py")),
}


async def add_recent_work(memory: Memory, repo: Path) -> None:
    """A rule, commands and a trap for the handbook, and then a session that was cut off."""
    stories = []
    for number in range(RECENT_SESSIONS):
        story = Story(repo, session=f"work-{number}", at=time.time() - 80_000 + 2000 * number)
        story.user(f"Tidy part {number} of the shop").edit(f"shop/part_{number}.py", "a = 1", "a = 2")
        story.run("ruff check .", "bash: ruff: command not found", code=127).run("mise exec -- ruff check .", "ok")
        stories.append(story.run("pytest -q", "8 passed").answer(f"Part {number} is tidy."))
    story = Story(repo, session="cut-off", at=time.time() - 3600).user("Add a CSV export of the invoices")
    story.write("shop/export.py", "def export(rows): ...\n").run("pytest tests/test_export.py", "1 failed", code=1)
    await memory.ingest([each.save(memory.home.path.parent / "story") for each in (*stories, story)])
    await memory.remember("Never indent with tabs", project=repo, type="preference")


async def fill(home: Home, repo: Path, count: int) -> None:
    choose = random.Random(1)
    words = [word for word in (CHECKOUT / "LICENSE").read_text().lower().split() if word.isalpha()]
    async with Memory(home) as memory:
        await memory.ingest([invoice_rounding(Story(repo, at=time.time() - 86400)).save(home.path.parent / "story")])
        project_id = (await memory.scope(repo)).project_id
        lessons = (
            shelf.lesson(
                project_id,
                " ".join(choose.choices(words, k=8)),
                why=" ".join(choose.choices(words, k=25)),
                type=choose.choice([kind for kind in ObservationType if kind is not ObservationType.PREFERENCE]),
                files=(f"src/{choose.choice(words)}.py",),
                valid_from=time.time() - choose.uniform(2, 365) * 86400,
            )
            for _ in range(count)
        )
        await shelf.save(memory.db, *lessons)
        await add_recent_work(memory, repo)


def timed(command: list[str], payload: object) -> tuple[float, bytes]:
    data = json.dumps(payload).encode()
    started = time.perf_counter()
    answer = subprocess.run(command, input=data, stdout=subprocess.PIPE, check=True).stdout
    return time.perf_counter() - started, answer


def first_briefing(home: Home, hook: list[str], repo: Path) -> None:
    client.stop_daemon(home)
    seconds, answer = timed([*hook, "SessionStart"], {"session_id": str(uuid.uuid4()), "cwd": str(repo)})
    print(f"with no daemon running: {'a' if answer else 'NO'} briefing after {seconds:.2f} s")
    client.start_daemon(home)


def measure(home: Home, repo: Path, runs: int) -> bool:
    hook = [str(launchers.folder(home) / "observer-hook"), "claude-code"]
    within_limits = True
    print(f"{'':22}{'first ms':>9}{'hook ms':>9}{'bare ms':>9}{'ratio':>7}{'limit':>7}")
    for name, case in CASES.items():
        event, fields, limit, _ = case
        ours, bare = [], []
        for _ in range(runs):
            payload = {"session_id": str(uuid.uuid4()), "cwd": str(repo), "tool_use_id": str(uuid.uuid4()), **fields}
            seconds, answer = timed([*hook, event], payload)
            if not case.is_right(answer):
                sys.exit(f"{name}: unexpected answer {answer!r}")
            ours.append(seconds)
            time.sleep(0.02)  # what the daemon does after answering must not slow the yardstick
            bare.append(timed([sys.executable, "-I", "-S", "-c", "pass"], payload)[0])
        cost, floor = statistics.median(ours), statistics.median(bare)
        print(f"{name:22}{ours[0] * 1000:9.1f}{cost * 1000:9.1f}{floor * 1000:9.1f}{cost / floor:7.2f}{limit:7}")
        within_limits &= cost / floor <= limit
    first_briefing(home, hook, repo)
    return within_limits


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__, formatter_class=argparse.RawDescriptionHelpFormatter)
    parser.add_argument("--observations", type=int, default=5000)
    parser.add_argument("--runs", type=int, default=40)
    options = parser.parse_args()
    with tempfile.TemporaryDirectory() as scratch:
        os.environ.clear()
        os.environ.update(HOME=scratch, PATH=os.defpath, HF_HOME=str(CHECKOUT / ".cache" / "huggingface"))
        os.environ.update(HF_HUB_OFFLINE="1")
        Path(scratch, ".gitconfig").write_text("[user]\nname = Dev\nemail = dev@example.com\n")
        home, repo = Home.at(Path(scratch, "observer")), make_repo(Path(scratch, "shop").resolve(), FILES)
        asyncio.run(fill(home, repo, options.observations))
        launchers.write(home)
        try:
            client.start_daemon(home)
            while client.request(home, "GET", "/api/status")["pending"]:
                time.sleep(1)
            client.request(home, "GET", "/api/search", query={"q": "load the embedder", "project": repo})
            within_limits = measure(home, repo, options.runs)
        except client.DaemonDownError:
            sys.exit(f"The daemon died:\n{home.crash_log.read_text()}")
        finally:
            client.stop_daemon(home)
    sys.exit(0 if within_limits else 1)


if __name__ == "__main__":
    main()
