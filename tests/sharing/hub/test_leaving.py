"""Only a repository that is joined now reaches its team."""

import shutil

import pytest

from observer.capture.scope import locate
from observer.upkeep.backups import restore
from tests.support.hubs import SHOP
from tests.support.repos import make_repo
from tests.support.upkept import said

pytestmark = pytest.mark.full


@pytest.mark.parametrize("is_lost", [False, True])
async def test_a_restore_does_not_join_again_what_was_left(hub, machine, is_lost):
    ana = await machine("ana")
    await ana.memory.upkeep.backup()
    await ana.memory.sync.membership.leave(locate(str(ana.repo)))
    await ana.__aexit__()
    if is_lost:
        ana.home.database.unlink()
    await restore(ana.home)
    ana.memory = type(ana.memory)(ana.home)
    await ana.__aenter__()
    await ana.live(said(ana.repo, 1, "We decided to sell the Quixote unit."))
    assert SHOP not in await ana.sync() and "Quixote" not in hub.dump()
    await ana.join()
    assert SHOP in await ana.sync() and "Quixote" in hub.dump()


@pytest.mark.parametrize("remote", ["https://example.com/globex/game.git", None])
async def test_another_repository_at_a_joined_path_is_not_sent(hub, machine, remote):
    ana = await machine("ana")
    await ana.live(said(ana.repo, 1, "We decided to use Wombat."))
    shutil.rmtree(ana.repo)
    make_repo(ana.repo, {"game.py": ""}, remote)
    await ana.live(said(ana.repo, 2, "We decided to sell the Quixote unit."))
    await ana.sync()
    assert "Wombat" in hub.dump() and "Quixote" not in hub.dump()
