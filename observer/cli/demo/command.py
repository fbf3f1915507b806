"""`observer demo`: a failure met again, `why` and "continue", in a temporary folder, and then the viewer."""

import asyncio
import contextlib
import signal
import sys
import tempfile
import time
from pathlib import Path
from typing import Annotated

import typer

from observer.cli import demo as sample
from observer.cli.common import can_ask, print_json, say, show, styled
from observer.cli.options import JsonOption
from observer.cli.printing import print_row
from observer.cli.view import open_browser, sign_in_link
from observer.memory import client
from observer.memory.facade import Memory
from observer.recall import render
from observer.records.codec import Json
from observer.store.home import Home

QUESTION = "why is the webhook test flaky?"
LINE = "shop/webhooks.py:3"


def demo(
    no_view: Annotated[bool, typer.Option("--no-view", help="Only print; do not open the viewer.")] = False,
    as_json: JsonOption = False,
) -> None:
    for number in (signal.SIGINT, signal.SIGTERM, signal.SIGHUP):  # a closed terminal cleans up as Ctrl-C does
        signal.signal(number, signal.default_int_handler)
    with tempfile.TemporaryDirectory(prefix="observer-demo-") as folder:
        home, transcript = sample.prepare(Path(folder))
        outcome = asyncio.run(_play(home, transcript))
        if as_json:
            print_json(outcome)
            return
        _narrate(outcome)
        if not no_view and can_ask() and sys.stdout.isatty():
            with contextlib.suppress(KeyboardInterrupt):
                _view(home)


def _view(home: Home) -> None:
    asyncio.run(_furnish(home))
    with sample.serving(home, home.path.parent):
        link = sign_in_link(home)["url"]
        open_browser(link)
        # This token opens nothing but invented sessions, and dies with them.
        lasting = f"{link.partition('?')[0]}?token={home.token.read_text(encoding='ascii')}"
        say(f"\nThis, and a week of other invented sessions, is in the viewer:\n{lasting}")
        say("Press Ctrl-C to end the demo and delete its data. `observer install` then sets up the real thing.")
        while client.is_running(home):
            time.sleep(1)


async def _furnish(home: Home) -> None:
    async with Memory(home) as memory:
        await sample.furnish(memory)


async def _play(home: Home, transcript: Path) -> Json:
    async with Memory(home) as memory:
        report = await memory.ingest([transcript])
        scope = await sample.check_out(memory)
        hits = await memory.search(QUESTION, project=scope)
        return {
            "events": report["events"],
            "observations": [hit.observation.to_json() for hit in hits],
            "warning": await sample.meet_the_failure_again(memory, scope),
            "why": render.reasons(*await memory.why(LINE, project=scope)),
            "handover": await sample.carry_on(memory, scope),
        }


def _narrate(outcome: Json) -> None:
    show(styled("Three days ago, Claude Code fixed a flaky test.", bold=True))
    show(f"observer has just read the {outcome['events']} events of that session, with no model.\n")
    show(styled(f"$ observer search {QUESTION!r}", dim=True))
    for observation in outcome["observations"]:
        print_row(observation)
    show("\n", styled("1. Today the same test fails for Codex, which is told, unasked:", bold=True))
    show(styled(outcome["warning"], "cyan"))
    show("\n", styled("2. You are about to raise that timeout, and ask about its line first:", bold=True))
    show(styled(f"$ observer why {LINE}", dim=True))
    show(styled(outcome["why"], "cyan"))
    show("\n", styled('3. Claude Code stops halfway through a task. You type "continue" in Gemini CLI:', bold=True))
    show(styled(outcome["handover"], "cyan"))
