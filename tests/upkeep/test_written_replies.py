"""Replays what a large model, shown nothing but the request, wrote offline in answer to the two prompts.

A reply is named after its request, so a change to a prompt needs new ones: give `OfflineModel` a folder for requests.
"""

from pathlib import Path
from types import SimpleNamespace

import pytest

from observer.records.observations import Attempt, ObservationType, Source
from observer.records.review import ReviewKind
from observer.records.times import from_iso
from observer.store import review
from observer.store.config import save_settings
from observer.upkeep import consolidation
from scripts.benchmarks.offline import OfflineModel
from tests.support import fake_claude, shelf
from tests.support.upkept import found

REPLIES = Path(__file__).parent / "replies"


def lesson(day, kind, title, why="", **more):
    when = from_iso(f"2026-03-{day:02}T12:00:00Z")
    return {"title": title, "type": ObservationType(kind), "why": why, "valid_from": when, **more}


VERCEL = lesson(3, "decision", "We deploy on Vercel")
RAILWAY = lesson(20, "decision", "We moved to Railway", "Video jobs timed out.")
WORKER = lesson(20, "decision", "The video worker moved to Railway", "Its jobs timed out on Vercel.")
FLOATS = lesson(
    4,
    "bugfix",
    "Invoice totals were a cent short because parse_price returned floats",
    "Half cents were rounded down. parse_price now returns a Decimal.",
    files=("shop/prices.py",),
    tried=(Attempt("A tolerance in the comparison", "The totals still differed."),),
)
FLOATS_AGAIN = lesson(
    11,
    "bugfix",
    "parse_price returns a Decimal, so invoice totals are no longer a cent short",
    "With floats, half cents were rounded down.",
    files=("shop/prices.py",),
)
TAX_TWICE = lesson(
    12,
    "bugfix",
    "Invoice totals were a cent short because tax was rounded for each line",
    "The ledger rounds once, on the sum. total_of now does the same.",
    files=("shop/invoice.py",),
)
POSTGRES = lesson(5, "decision", "We use Postgres for orders", "Orders need transactions.")
REDIS = lesson(6, "decision", "Carts moved from Postgres to Redis", "Abandoned carts should expire by themselves.")
POOL = lesson(5, "dead-end", "A larger connection pool does not stop the checkout timeouts", "They came back at 50.")
TYPO = lesson(6, "change", "Corrected a typo in the README")


@pytest.fixture
async def written(memory, home):
    with OfflineModel(replies=REPLIES) as model:
        fake_claude.install()
        await memory.reconfigure(save_settings(home, "model", model.settings("claude-cli")))
        yield model


async def learn(memory, repo, *lessons):
    project_id = (await memory.scope(repo, create=True)).project_id
    return [await shelf.save(memory.db, shelf.lesson(project_id, source=Source.MODEL, **one)) for one in lessons]


@pytest.mark.parametrize(
    ("earlier", "later", "open_lessons", "in_review"),
    [
        (VERCEL, RAILWAY, 1, 0),
        (VERCEL, WORKER, 2, 1),
        (FLOATS, FLOATS_AGAIN, 1, 0),
        (FLOATS, TAX_TWICE, 2, 0),
        (POSTGRES, REDIS, 2, 0),
    ],
    ids=["reversed", "reversed in part", "duplicate", "same error, other cause", "related"],
)
async def test_a_pair_is_judged(memory, repo, written, earlier, later, open_lessons, in_review):
    pair = await learn(memory, repo, earlier, later)
    async with memory.db.write() as tx:
        await review.file(tx, ReviewKind.CONTRADICTION, *(one.id for one in pair))
    await memory.upkeep.consolidate()
    assert (len(written.requests), written.missing) == (1, [])
    inbox = await memory.upkeep.inbox(await memory.scope(repo))
    assert (len(await found(memory, repo)), len(inbox)) == (open_lessons, in_review)


async def test_a_week_is_summed_up(memory, repo, written, monkeypatch):
    await learn(memory, repo, VERCEL, FLOATS, POSTGRES, POOL, TYPO)
    monkeypatch.setattr(consolidation, "time", SimpleNamespace(time=lambda: from_iso("2026-03-11T12:00:00Z")))
    await memory.upkeep.consolidate()
    assert (len(written.requests), written.missing) == (1, [])
    (week,) = await memory.upkeep.digests(await memory.scope(repo))
    assert all(word in week.summary for word in ("Vercel", "parse_price", "Postgres", "pool"))
    assert len(week.summary.split()) <= 100
