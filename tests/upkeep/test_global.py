"""Making a lesson global takes nothing away from it, and can be taken back."""

import pytest

from observer.records.events import Edit
from observer.records.failures import signatures
from observer.records.observations import Backing, ObservationType
from tests.support.hooked import Visitor
from tests.support.repos import make_repo
from tests.support.shelf import lesson, save
from tests.support.upkept import files_holding, found, observer

ERROR = "sqlite3.OperationalError: database is locked"


@pytest.fixture
async def original(memory, repo):
    scope = await memory.scope(repo, create=True)
    return await save(
        memory.db,
        lesson(
            scope.project_id,
            "A longer Quokka timeout does not help",
            type=ObservationType.DEAD_END,
            why="The writer never lets go of its lock.",
            symptom=ERROR,
            signatures=tuple(signatures(ERROR)),
            files=("shop/prices.py",),
            undone=(Edit("shop/prices.py", "timeout = 5", "timeout = 60"),),
            backing=Backing.UNDO,
        ),
    )


@pytest.fixture
async def general(memory, repo, original):
    return await memory.corrections.make_global(await memory.scope(repo), original.id)


async def test_the_guard_goes_on_in_its_project_and_knows_only_the_error_elsewhere(memory, repo, general, tmp_path):
    assert (general.symptom, general.files, general.undone) == (ERROR, (), ())

    async def warnings(folder, session):
        scope = await memory.scope(folder, create=True)
        failed = await Visitor(memory.recall, scope, session=f"{session}1").run("pytest", ERROR, code=1)
        again = await Visitor(memory.recall, scope, session=f"{session}2").edit(
            "shop/prices.py", "timeout = 5", "timeout = 60"
        )
        return [list({o.id for o in given.observations}) for given in (failed, again)]

    assert await warnings(repo, "a") == [[general.id], [general.id]]
    assert await warnings(make_repo(tmp_path / "other"), "b") == [[general.id], []]
    await memory.invalidate(general.id, "No longer so", project=repo)
    assert await warnings(repo, "c") == [[], []]


@pytest.mark.parametrize("option", ["--local", "--reopen"])
async def test_it_is_taken_back_with_its_edits_and_can_be_made_global_again(memory, repo, original, general, option):
    observer("edit", general.id, "--why", "It holds the lock.", cwd=repo)
    observer("edit", general.id if option == "--local" else original.id, option, cwd=repo)
    (back,) = await found(memory, repo)
    assert (back.id, back.why, back.undone) == (original.id, "It holds the lock.", original.undone)
    observer("edit", original.id, "--global", cwd=repo)
    assert [(o.id, o.project) for o in await found(memory, repo)] == [(general.id, None)]


async def test_forgetting_the_closed_original_leaves_the_global_lesson_whole(memory, repo, original, general):
    forgotten = await memory.corrections.forget(await memory.scope(repo), [original.id])
    assert (forgotten.observations, forgotten.echoes) == ([original.id], [general.id])
    assert await found(memory, repo) == [general]


@pytest.mark.parametrize("taken_back", [False, True])
async def test_forgetting_the_open_one_takes_the_record_that_it_left(memory, repo, home, original, general, taken_back):
    scope = await memory.scope(repo)
    if taken_back:
        await memory.corrections.make_local(scope, general.id)
    await memory.corrections.forget(scope, [] if taken_back else [general.id], project=taken_back)
    assert files_holding(home, "quokka") == []
