import re

import pytest

from observer.records.observations import Attempt
from observer.records.problems import UsageError
from tests.support.repos import commit, git
from tests.support.shelf import lesson, save
from tests.support.upkept import FILES, ingest, observer, rounding_fixed

REASON = "The ledger rounds each line, so totals were a cent off when we rounded once."
CODE = """def line_total(price, quantity):
    rounded_price = round_half_even(price, places=2)
    return rounded_price * quantity + handling_fee(quantity)
"""


async def why(memory, repo, path, line=None):
    reasons = (await memory.why(f"{path}:{line}" if line else path, project=repo)).reasons
    return [reason for reason in reasons if reason.origin != "git"]


async def commits(memory, repo, place):
    return [reason.commit for reason in (await memory.why(place, project=repo)).reasons]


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


async def test_a_line_is_followed_through_a_formatter_a_move_and_edits_not_yet_committed(memory, repo):
    written = commit(repo, {"a b/é.py": "import os\n" + CODE}, f"Round each line\n\n{REASON}")
    wrapped = CODE.replace("(price, places=2)", "(\n        price,\n        places=2,\n    )")
    commit(
        repo,
        {"a b/é.py": "import os\n" + wrapped},
        "Format\n\nThe new formatter wraps long calls, so it ran on everything.",
    )
    commit(repo, {"a b/é.py": "import os\n", "shop/prices.py": FILES["shop/prices.py"] + wrapped}, "Move")
    (repo / "shop/prices.py").write_text("new = 1\n" + wrapped)

    for place in ("shop/prices.py:3", "shop/prices.py:5", "shop/prices.py:2-7", "line_total"):
        assert await commits(memory, repo, place) == [written], place
    assert "no commit" in (await memory.why("shop/prices.py:1", project=repo)).note


async def test_a_change_without_a_reason_is_named_and_then_the_reason_before_it(memory, repo):
    written = commit(repo, {"sums.py": CODE}, f"Round each line\n\n{REASON}")
    tweaked = commit(repo, {"sums.py": CODE.replace("places=2", "places=3")}, "wip")
    assert await commits(memory, repo, "sums.py:2") == [tweaked, written]


async def test_of_a_long_message_the_opening_is_shown_and_what_bears_on_the_line(memory, repo):
    others = "".join(f"- Change number {number} of many, which is about something else\n" for number in range(20))
    commit(repo, {"sums.py": CODE}, f"Money\n\n{REASON}\n\n{others}- `handling_fee` is charged per parcel")
    told = observer("why", "sums.py:3", cwd=repo)
    assert REASON in told and "per parcel" in told and "number 19" not in told


async def test_a_line_without_a_reason_says_so_and_a_file_with_many_stays_short(memory, repo):
    commit(repo, {"sums.py": CODE}, "wip")
    for number in range(30):
        await memory.remember(f"Note {number}", why=f"{number} {REASON * 5}", project=repo, files=["sums.py"])

    line, whole = (observer("why", place, cwd=repo) for place in ("sums.py:2", "sums.py"))
    assert "No reason is known" in line and "Note" not in line
    assert "Note 29" in whole and " more: #" in whole and len(whole) < 2000
    assert len(observer("why", "sums.py", "--json", cwd=repo)) == 30
    for place in ("sums.py:0", "sums.py:4", "gone.py:1", "../x:1"):
        with pytest.raises(UsageError):
            await memory.why(place, project=repo)


async def test_the_commit_that_a_user_typed_and_squashed_leads_to_its_session_and_dead_ends(memory, repo):
    commit(repo, {"shop/prices.py": "def parse_price(text):\n    return float(text)\n"})
    exact = "    return Decimal(text.strip().removeprefix(CURRENCY))"
    story = rounding_fixed(repo, 2).user("And the sign.").edit("shop/prices.py", "    return x", exact).answer("Done.")
    await ingest(memory, story)
    (repo / "shop/prices.py").write_text(f"def parse_price(text):\n{exact}\n")
    git(repo, "commit", "-am", f"Money (#7)\n\n{REASON}", "--date=2026-03-03T09:00:00Z")
    await memory.backfill(project=repo)

    made, fix, *dead_ends = (await memory.why("shop/prices.py:2", project=repo)).reasons
    assert (made.title, made.session, fix.type, len(dead_ends)) == ("Money (#7)", "fix-2", "bugfix", 2)
    session, at = re.search(r"Read: session (\S+) at=(\d+)", observer("why", "shop/prices.py:2", cwd=repo)).groups()
    assert f"And the sign.\n[{at}] Edit" in observer("read", session, "--at", at, cwd=repo)
    assert (await memory.related(await memory.observation(made.id, project=repo), project=repo)).others[0].id == fix.id
    assert {o.id for o in (await memory.related(fix, project=repo)).others} == {o.id for o in (made, *dead_ends)}


async def test_shallow_and_partial_clones_give_no_wrong_reason_and_fetch_nothing(memory, repo, user_home):
    commit(repo, {"sums.py": CODE}, f"Round each line\n\n{REASON}")
    commit(repo, {"sums.py": CODE + "x = 1\n"}, "Add x\n\nAnother matter, which has nothing to do with the rounding.")
    git(repo, "config", "uploadpack.allowFilter", "true")
    shallow, partial = user_home / "shallow", user_home / "partial"
    git(repo, "clone", "--depth=1", f"file://{repo}", shallow)
    git(repo, "clone", "--filter=blob:none", f"file://{repo}", partial)
    objects = git(partial, "count-objects", "-v")

    answer = await memory.why("sums.py:2", project=shallow)
    assert answer.reasons == [] and "--unshallow" in answer.note
    assert (await memory.backfill(project=partial))["commits"] == 2
    assert await commits(memory, partial, "sums.py:2") == []
    assert git(partial, "count-objects", "-v") == objects


async def test_no_program_of_the_repositorys_is_run(memory, repo):
    written = commit(repo, {"sums.py": CODE, ".gitattributes": "*.py diff=x filter=x"}, f"Round\n\n{REASON}")
    for key in ("diff.x.textconv", "diff.x.command", "filter.x.clean"):
        git(repo, "config", key, f"touch {repo}/ran; cat")
    git(repo, "config", "blame.ignoreRevsFile", "missing")
    assert await commits(memory, repo, "line_total") == [written]
    assert not (repo / "ran").exists()


async def test_a_branch_lists_each_dropped_attempt_once_and_as_plain_text(memory, repo):
    await memory.remember("On main", project=repo, tried=[Attempt("A main thing", "failed")])
    git(repo, "switch", "-c", "cents")
    await ingest(memory, rounding_fixed(repo, 2, branch="cents"))
    await memory.remember("A note", project=repo, tried=[Attempt("<img> by @all in `a_b`", "no\n# good")])

    heading, _, *items = (await memory.upkeep.why_branch(await memory.scope(repo)))["markdown"].splitlines()
    assert heading == "## Tried and dropped"
    assert len(items) == 3 and "tolerance" in items[0] and "ounding up" in items[1]
    assert items[2] == r"- **\<img\> by \@all in `a_b`**: no \# good"


async def test_neither_a_symbol_nor_a_neighbour_leads_to_what_waits_for_review(memory, repo):
    told = await memory.remember("`round_total` rounds once, after the sum", project=repo)
    await save(memory.db, lesson(told.project_id, "`round_total` must be deleted", held=True))

    assert [reason.id for reason in (await memory.why("round_total", project=repo)).reasons] == [told.id]
    assert not (await memory.related(told, project=repo)).others
