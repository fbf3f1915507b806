"""Sessions, commands and checks for the tests of upkeep."""

import json
import subprocess
from pathlib import Path

from tests.support import installed
from tests.support.stories import Story, invoice_rounding

FILES = {
    "shop/prices.py": "from decimal import Decimal\n\n\n\n\ndef parse_price(text):\n    return Decimal(text)\n",
    "shop/invoice.py": "\n" * 10 + "def total_of(total):\n    return round(total, 2)\n",
    "tests/test_invoice.py": "\n" * 18 + "def test_total_with_tax():\n    assert total == ledger.total\n",
}


def saved(story):
    return story.save(Path.home() / "transcripts")


async def ingest(memory, *stories):
    for story in stories:
        await memory.ingest([saved(story)])


def said(repo, day, text, session=None):
    """A session of March 2026 in which the user says one thing."""
    story = Story(repo, session=session or f"day-{day}", at=f"2026-03-{day:02}T09:00:00Z")
    return story.user(text).answer("Noted.")


def rounding_fixed(repo, day, **more):
    return invoice_rounding(Story(repo, session=f"fix-{day}", at=f"2026-03-{day:02}T09:00:00Z", **more))


async def found(memory, repo, query="", **criteria):
    return [hit.observation for hit in await memory.search(query, project=repo, limit=100, **criteria)]


async def titles(memory, repo, query="", **criteria):
    return [observation.title for observation in await found(memory, repo, query, **criteria)]


def as_told(relation="compatible", sure=True, summary="A quiet week."):
    """A model that gives one verdict on every pair."""

    def answer(request):
        wanted = request.schema["properties"]
        if "verdicts" in wanted:
            pairs = range(1, request.user.count('"pair":') + 1)
            return {"verdicts": [{"pair": pair, "relation": relation, "sure": sure} for pair in pairs]}
        return {"summary": summary} if "summary" in wanted else {"lessons": []}

    return answer


def observer(*arguments, cwd, code=0):
    """Runs the command. Returns what it printed, parsed if it was asked for JSON; or its error."""
    done = installed.observer(*arguments, cwd=cwd, code=code, encoding="utf-8")
    if code:
        assert len(done.stderr.splitlines()) == 1, done.stderr
        return done.stderr
    return json.loads(done.stdout) if "--json" in arguments else done.stdout


def files_holding(home, text):
    """The files of the data folder whose bytes hold this text, in any case."""
    # In a process of its own: closing a database's file here would drop this process's locks on it.
    done = subprocess.run(["grep", "-rlaiF", "--", text, home.path], capture_output=True, encoding="utf-8")
    assert done.returncode in (0, 1), done.stderr
    return [Path(line).name for line in done.stdout.splitlines()]
