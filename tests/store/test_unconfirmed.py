"""What the first rules wrote is kept, but told unasked only once it is confirmed."""

import gzip
import sqlite3
import time
from contextlib import closing
from pathlib import Path

import pytest

from observer import Memory
from observer.distill import rules_stage
from observer.store.config import save_settings
from observer.store.home import Home
from tests.support.hooked import learn
from tests.support.stories import ROUNDING_FAILURE, Story, invoice_rounding

SHOP = "/home/dev/work/shop"
FIX = "parse_price returned floats"


@pytest.fixture
def released(home):
    home.create()
    home.database.write_bytes(gzip.decompress((Path(__file__).with_name("releases") / "0.1.1.db.gz").read_bytes()))
    save_settings(home, "search", {"embedding_model": "none"})
    return home


async def told(memory):
    await rules_stage.drain(memory.db, memory.config, time.time())
    return [(await memory.context(prompt, project=SHOP)).text for prompt in (None, ROUNDING_FAILURE)]


async def test_lessons_that_the_events_bear_out_are_told(released):
    async with Memory(released) as memory:
        _, recalled = await told(memory)
        assert FIX in recalled and "math.ceil" in recalled
        assert len(await memory.search(project=SHOP, session="story")) == 3


@pytest.mark.parametrize("vouch", ["pin", "edit"])
async def test_the_others_are_only_found_until_a_person_vouches_for_them(released, vouch):
    with closing(sqlite3.connect(released.database)) as db, db:
        db.execute("UPDATE events SET body = NULL")
    async with Memory(released) as memory:
        briefing, recalled = await told(memory)
        assert "bugfix" not in briefing and "did not fix" not in briefing and not recalled
        assert FIX in (await memory.search("parse_price", project=SHOP))[0].observation.title
        changes = {"revision": None, "why": "Floats lose half cents."} if vouch == "edit" else {}
        await getattr(memory.corrections, vouch)(await memory.scope(SHOP), 3, **changes)
        assert "#3 bugfix" in (await told(memory))[1]


@pytest.mark.parametrize("by_todays_rules", [False, True])
async def test_lessons_from_another_store_are_told_only_if_todays_rules_wrote_them(released, tmp_path, by_todays_rules):
    export = tmp_path / "export.jsonl"
    async with Memory(tmp_path / "new" if by_todays_rules else released) as memory:
        if by_todays_rules:
            await learn(memory.db, invoice_rounding(Story(SHOP)))
        with export.open("w", encoding="utf-8") as out:
            await memory.sharing.export(await memory.scope(SHOP), out)
    save_settings(other := Home.at(tmp_path / "other"), "search", {"embedding_model": "none"})
    async with Memory(other) as memory:
        await memory.sharing.import_(export)
        assert FIX in (await memory.search("parse_price", project=SHOP))[0].observation.title
        assert (FIX in (await memory.context(ROUNDING_FAILURE, project=SHOP)).text) == by_todays_rules
