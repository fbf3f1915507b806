"""`observer demo`: Monday's session and Thursday's warning, in a temporary folder."""

import asyncio
import tempfile
from pathlib import Path

from observer import demo as sample
from observer.cli.common import JsonOption, print_json, show, styled
from observer.cli.printing import print_record, print_row
from observer.home import Home
from observer.memory import Memory
from observer.records.codec import Json

QUESTION = "why is the webhook test flaky?"


def demo(as_json: JsonOption = False) -> None:
    with tempfile.TemporaryDirectory(prefix="observer-demo-") as folder:
        outcome = asyncio.run(_play(*sample.prepare(Path(folder))))
        if as_json:
            print_json(outcome)
        else:
            _narrate(outcome)


async def _play(home: Home, transcript: Path) -> Json:
    async with Memory(home) as memory:
        report = await memory.ingest([transcript])
        hits = await memory.search(QUESTION, project=sample.RECORDED_IN)
        return {
            "events": report["events"],
            "observations": [hit.observation.to_json() for hit in hits],
            "warning": await sample.meet_the_failure_again(memory),
        }


def _narrate(outcome: Json) -> None:
    show(styled("Three days ago, Claude Code fixed a flaky test.", bold=True))
    show(f"observer has just read the {outcome['events']} events of that session, with no model.\n")
    show(styled(f"$ observer search {QUESTION!r}", dim=True))
    for observation in outcome["observations"]:
        print_row(observation)
    for fix in (observation for observation in outcome["observations"] if observation["type"] == "bugfix"):
        show("\n", styled(f"$ observer show {fix['id']}", dim=True))
        print_record(fix)
    show("\n", styled("Today the same test fails for Codex, which is told, unasked:", bold=True))
    show(styled(outcome["warning"], "cyan"))
