import sqlite3

import pytest

from observer import Memory
from observer.records.problems import ObserverError, UsageError
from observer.store import meta
from observer.upkeep.backups import restore
from tests.support.installed import observer
from tests.support.upkept import titles


@pytest.fixture
async def backup(keywords_only, repo):
    async with Memory() as memory:
        await memory.remember("Before", project=repo)
        path = await memory.upkeep.backup()
        await memory.remember("After", project=repo)
    return path


async def remembered(repo):
    async with Memory() as memory:
        assert await memory.db.read.value("PRAGMA journal_mode") == "wal"
        return await titles(memory, repo)


def overwrite_pages(path):
    data = path.read_bytes()
    path.write_bytes(data[:8192] + b"\xff" * (len(data) - 8192))


async def test_restoring_goes_back_and_can_itself_be_taken_back(home, repo, backup):
    assert backup.stat().st_mode & 0o777 == 0o600
    assert await restore(home) == backup
    assert await remembered(repo) == ["Before"]
    await restore(home, next(home.backups.glob("*-replaced.db")))
    assert await remembered(repo) == ["After", "Before"]


@pytest.mark.parametrize(
    "damage",
    [
        overwrite_pages,
        lambda p: p.write_bytes(p.read_bytes()[:5000]),
        lambda p: p.write_text("no"),
        lambda p: p.unlink(),
    ],
    ids=["pages", "truncated", "not a database", "deleted"],
)
async def test_a_damaged_database_is_replaced(home, repo, backup, damage):
    damage(home.database)
    home.database.with_name("observer.db-wal").write_bytes(b"left over")
    await restore(home)
    assert await remembered(repo) == ["Before"]


async def test_a_damaged_backup_is_passed_over(home, repo, backup):
    async with Memory() as memory:
        overwrite_pages(await memory.upkeep.backup())
    assert await restore(home) == backup


async def test_what_is_no_backup_is_refused_and_nothing_changes(home, repo, backup, tmp_path):
    (tmp_path / "empty.db").touch()
    sqlite3.connect(tmp_path / "foreign.db").execute("CREATE TABLE t (x)").connection.close()
    newer = sqlite3.connect(backup, isolation_level=None)
    newer.execute("INSERT INTO migrations VALUES ('9999_future')").connection.close()
    for path in (tmp_path / "empty.db", tmp_path / "foreign.db", tmp_path / "missing.db", home.database, backup):
        with pytest.raises(ObserverError):
            await restore(home, path)
    assert await remembered(repo) == ["After", "Before"]


async def test_a_backup_overwrites_no_file(memory, tmp_path):
    taken = await memory.upkeep.backup(tmp_path)
    with pytest.raises(UsageError, match="exists already"):
        await memory.upkeep.backup(taken)
    with pytest.raises(ObserverError, match="No such file"):
        await memory.upkeep.backup(tmp_path / "no" / "folder.db")


async def test_a_later_pause_still_holds_after_a_restore(home, backup):
    async with Memory() as memory:
        await memory.set_paused(True)
    await restore(home)
    async with Memory() as memory:
        assert await meta.paused_since(memory.db.read)


@pytest.mark.parametrize("lose", [lambda p: p.unlink(), lambda p: p.write_bytes(b"")], ids=["deleted", "emptied"])
async def test_a_lost_database_is_named_and_its_backups_outlast_the_new_ones(home, repo, backup, lose):
    for _ in range(2):
        lose(home.database)
        async with Memory() as memory:
            for night in range(6):
                await memory.remember(f"Night {night}", project=repo)
                await memory.upkeep.consolidate()
                await memory.upkeep.backup()
    assert "database was lost" in observer("search", cwd=repo).stderr
    await restore(home)
    assert await remembered(repo) == ["Before"]
    assert observer("search", cwd=repo).stderr == ""


async def test_a_loss_with_no_backup_is_named_until_the_user_goes_on(keywords_only, home, repo):
    assert "lost" not in observer("remember", "Before", cwd=repo).stderr
    home.database.unlink()
    said = observer("search", cwd=repo).stderr
    assert "observer backfill" in said and f"delete {home.path / 'database.lost'}" in said
    (home.path / "database.lost").unlink()
    assert "lost" not in observer("search", cwd=repo).stderr
