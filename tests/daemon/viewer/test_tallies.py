import random
from collections import Counter
from dataclasses import replace

from observer.records.filters import EVERYWHERE, Filters
from observer.records.observations import Closure, Ending, ObservationType, Source
from observer.store import observations, overview
from observer.upkeep.forgetting import forget
from tests.support import shelf

CLOSURE = Closure(ending=Ending.INVALID, valid_to=1, closed_at=1, source=Source.USER)


async def test_running_totals_equal_a_count_after_any_changes(db):
    choose = random.Random(1)
    projects = [await shelf.add_project(db, path) for path in ("/work/a", "/work/b")]
    choices = {
        "project_id": projects,
        "type": [ObservationType.DEAD_END, ObservationType.DEAD_END, ObservationType.BUGFIX],
        "agent": ["codex", "gemini"],
        "files": [(), ("a.py",), ("a.py", "b.py"), ("c/",)],
        "closure": [None, None, CLOSURE],
        "held": [False, False, True],
    }
    kept = {}
    for step in range(150):
        uid = choose.choice([None, *kept])
        if uid and step % 25 == 0:
            await forget.erase(db, forget.Forgetting(observations=(kept.pop(uid).uid,)))
        else:
            old = kept.get(uid) if uid and step % 4 else shelf.lesson(projects[0], f"Lesson {step}")
            changes = {name: choose.choice(choices[name]) for name in choose.sample(list(choices), 3)}
            kept[old.uid] = await shelf.save(db, replace(old, **changes))

        recalled = await observations.by_time(db.read, EVERYWHERE, Filters(), 1000)
        tallies = await overview.tallies(db.read, EVERYWHERE)
        assert {(t.type, t.agent): t.observations for t in tallies} == Counter((o.type, o.agent) for o in recalled)
        files = await overview.troubled_files(db.read, EVERYWHERE, 100, examples=2)
        dead_ends = Counter((o.project, path) for o in recalled if o.type == "dead-end" for path in o.files)
        assert {(file.project, file.path): file.dead_ends for file in files} == dead_ends
        assert all(len(file.newest) == min(2, file.dead_ends) for file in files)
    assert len(dead_ends) > 2


async def test_files_are_in_the_order_of_the_counts_that_they_show(db):
    project_id = await shelf.add_project(db, "/work/a")
    for path in ("a.py", "a.py", "tests/", "tests/b.py", "tests/c.py"):
        await shelf.save(db, shelf.lesson(project_id, "A lesson", type=ObservationType.DEAD_END, files=(path,)))
    files = await overview.troubled_files(db.read, EVERYWHERE, 10, examples=0)
    assert [file.dead_ends for file in files] == [3, 2, 2, 2]


async def test_a_busy_path_lists_the_same_lessons_as_a_quiet_one(db):
    project_id = await shelf.add_project(db, "/work/a")
    paths = ["src/a.py", "src/a.py", "src/", "src-old/a.py", "src/b.py"] * (overview.BUSY_PATH // 3 + 1)
    await shelf.save(db, *(shelf.lesson(project_id, "A lesson", files=(path,)) for path in paths))
    for path in ("src", "src/a.py", "src/b.py", "src-old"):
        expected = await observations.by_time(db.read, EVERYWHERE, Filters(file=path), 20, 5)
        assert len(expected) == 20 and await overview.newest(db.read, EVERYWHERE, Filters(file=path), 20, 5) == expected
