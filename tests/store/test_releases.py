"""What each release stored still opens, whole. The files in releases/ were written by those releases."""

import gzip
import json
from pathlib import Path

import pytest

from observer import Memory
from observer.records.filters import EVERYWHERE
from observer.store.config import save_settings
from tests.support.stories import Story

RELEASES = sorted(Path(__file__).with_name("releases").glob("*.db.gz"))


async def contents(memory):
    found = [hit.observation for hit in await memory.search(project=EVERYWHERE, history=True, order="date_asc")]
    return {
        "observations": [await memory.record(observation, evidence=True) for observation in found],
        "revisions": [[revision.uid for revision in await memory.history(observation)] for observation in found],
        "sessions": [session.to_json() for session in await memory.sessions(project=EVERYWHERE)],
    }


def as_far_as(then, now):
    """`now` without the fields that were added since."""
    if isinstance(then, dict):
        return {key: as_far_as(value, now[key]) for key, value in then.items()}
    if isinstance(then, list):
        return [as_far_as(old, new) for old, new in zip(then, now, strict=True)]
    return now


@pytest.mark.parametrize("release", RELEASES, ids=lambda path: path.name)
async def test_a_released_store_opens_whole_and_can_be_searched(home, release):
    home.create()
    home.database.write_bytes(gzip.decompress(release.read_bytes()))
    then = json.loads(release.with_name(release.name.replace(".db.gz", ".json")).read_text())
    async with Memory(home) as memory:
        assert as_far_as(then, await contents(memory)) == then
        assert (await memory.search("Railway", project=EVERYWHERE))[0].observation.pinned


async def test_a_session_that_a_release_forgot_stays_out(home, tmp_path):
    home.create()
    home.database.write_bytes(gzip.decompress((RELEASES[0].parent / "0.1.1.db.gz").read_bytes()))
    save_settings(home, "search", {"embedding_model": "none"})
    async with Memory(home) as memory:
        for session, events in (("forgotten-1", 0), ("another", 1)):
            story = Story("/home/dev/work/blog", session=session).user("Plan the next post")
            assert (await memory.ingest([story.save(tmp_path)]))["events"] == events
