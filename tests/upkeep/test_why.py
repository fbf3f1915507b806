from observer.records.observations import Attempt
from tests.support.repos import commit, git
from tests.support.upkept import FILES, ingest, rounding_fixed


async def why(memory, repo, path, line=None):
    return await memory.upkeep.why(await memory.scope(repo), path, line)


async def test_a_line_has_its_fix_and_the_dead_ends_before_it_even_after_a_move_and_a_rename(memory, repo):
    await ingest(memory, rounding_fixed(repo, 2))
    await memory.remember("Import only the class", project=repo, files=["shop/prices.py:1"])
    git(repo, "mv", "shop/prices.py", "shop/money.py")
    commit(repo)
    commit(repo, {"shop/money.py": "\n" * 30 + FILES["shop/prices.py"]})

    assert [lesson.type for lesson in await why(memory, repo, "shop/money.py", 37)] == [
        "bugfix",
        "dead-end",
        "dead-end",
    ]
    assert [lesson.title for lesson in await why(memory, repo, "shop/money.py", 31)] == ["Import only the class"]
    assert len(await why(memory, repo, str(repo / "shop/money.py"))) == 4
    assert await why(memory, repo, "README.md") == []


async def test_a_branch_lists_each_dropped_attempt_once_and_as_plain_text(memory, repo):
    await memory.remember("On main", project=repo, tried=[Attempt("A main thing", "failed")])
    git(repo, "switch", "-c", "cents")
    await ingest(memory, rounding_fixed(repo, 2, branch="cents"))
    await memory.remember("A note", project=repo, tried=[Attempt("<img> by @all in `a_b`", "no\n# good")])

    heading, _, *items = (await memory.upkeep.why_branch(await memory.scope(repo))).markdown.splitlines()
    assert heading == "## Tried and dropped"
    assert len(items) == 3 and "tolerance" in items[0] and "ounding up" in items[1]
    assert items[2] == r"- **\<img\> by \@all in `a_b`**: no \# good"
