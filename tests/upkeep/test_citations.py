import os
import shutil

import pytest
from hypothesis import given
from hypothesis import strategies as st

from observer.recall.staleness import lines
from observer.recall.staleness.citations import check
from observer.records.observations import Citation
from tests.support.repos import commit, git, make_repo
from tests.support.shelf import lesson
from tests.support.upkept import FILES, found, ingest, rounding_fixed

CALL = "    reply = client.post('/hooks/payment', json=body, timeout=5)\n    return reply.status"
SOURCE = f"import client\n\n\ndef send(body):\n{CALL}\n"


@pytest.fixture
def tree(tmp_path):
    return make_repo(tmp_path / "app", {"app/send.py": SOURCE, "requirements.txt": "httpx==0.27.0\nhttpx-sse==0.4\n"})


def stale(tree, *citations, seconds=60):
    cited = citations or [Citation("app/send.py", CALL, 5)]
    return check([lesson(1, "A lesson", citations=tuple(cited))], str(tree), seconds)[0].stale


@pytest.mark.parametrize(
    "source",
    [
        SOURCE,
        "# moved down\n" * 40 + SOURCE,
        SOURCE.replace("import client", "import client, os") + "\n\ndef other():\n    return 1\n",
        SOURCE.replace("'", '"').replace("    ", "\t").replace("\n", "\r\n"),
        SOURCE.replace("post(", "post(\n        ").replace(", ", ",\n        ").replace("=5)", " = 5,\n    )"),
        SOURCE.replace("return reply.status", "return (\n        reply.status\n    )"),
        SOURCE.replace("reply.status", "reply.status  # an int"),
    ],
    ids=["untouched", "moved", "edited elsewhere", "quotes and tabs", "wrapped", "parenthesised", "commented on"],
)
def test_what_leaves_the_lines_alone_changes_nothing(tree, source):
    (tree / "app/send.py").write_bytes(source.encode())
    assert stale(tree) == ""


@pytest.mark.parametrize(
    ("old", "new"),
    [
        ("timeout=5", "timeout=50"),
        ("timeout=5", "timeout=5, retries=3"),
        ("reply.status", "reply.status_code"),
        ("reply.status", "reply.status == 200"),
        ("    reply =", "    # reply ="),
        (CALL, "    pass"),
    ],
)
def test_changed_lines_are_stale(tree, old, new):
    (tree / "app/send.py").write_text(SOURCE.replace(old, new))
    assert stale(tree) == "the cited lines of app/send.py have changed"


@given(st.lists(st.text("ab_1 \t()[]{},;.'\"=+#/*-\\é", max_size=30), min_size=1, max_size=12), st.data())
def test_any_lines_of_a_file_are_found_in_it_however_they_are_indented(rows, data):
    first = data.draw(st.integers(0, len(rows) - 1))
    cited = "\n".join(rows[first : first + data.draw(st.integers(1, 8))])
    assert lines.holds(cited, "\n".join(f"\t{row} " for row in rows)) or not lines.weight(cited)


def test_a_call_that_gained_an_argument_is_stale(tree):
    commit(tree, {"app/get.py": "page = fetch(url, timeout=3)\n"})
    assert stale(tree, Citation("app/get.py", "page = fetch(url)"))


@pytest.mark.parametrize("citation", [Citation("app/send.py", CALL), Citation("app/send.py"), Citation("app/")])
@pytest.mark.parametrize("told", ["no", "staged", "committed"])
def test_a_rename_is_followed(tree, citation, told):
    (tree / "lib").mkdir()
    (tree / "app/send.py").rename(tree / "lib/deliver.py")
    (tree / "app").rmdir()
    if told == "staged":
        git(tree, "add", "--all")
    elif told == "committed":
        commit(tree)
    assert stale(tree, citation) == ""


def test_lines_that_changed_in_a_renamed_file_are_stale_under_its_new_name(tree):
    git(tree, "mv", "app/send.py", "app/deliver.py")
    commit(tree)
    commit(tree, {"app/deliver.py": SOURCE.replace("timeout=5", "timeout=9")})
    assert stale(tree) == "the cited lines of app/deliver.py have changed"


def test_lines_that_moved_to_another_file_hold_but_a_copy_in_the_docs_does_not_count(tree):
    commit(tree, {"app/send.py": "import client\n", "NOTES.md": CALL})
    assert stale(tree)
    commit(tree, {"app/hooks.py": SOURCE})
    assert stale(tree) == ""


def test_a_deleted_file_is_stale_but_one_that_git_never_knew_says_nothing(tree):
    commit(tree, {"app/send.py": None})
    assert stale(tree) == "app/send.py no longer exists"
    assert stale(tree, Citation("reproduce.py")) == ""


def test_a_dependency_is_stale_only_when_its_own_version_changes(tree):
    httpx = Citation("requirements.txt", dependency="httpx", version="0.27.0")
    commit(tree, {"requirements.txt": "httpx-sse==0.5\nhttpx == 0.27.0\n"})
    assert stale(tree, httpx) == ""
    commit(tree, {"requirements.txt": "httpx==0.28.1\n"})
    assert stale(tree, httpx) == "httpx is now 0.28.1, not 0.27.0"
    commit(tree, {"requirements.txt": "requests==2.0\n"})
    assert stale(tree, httpx) == "requirements.txt no longer asks for httpx 0.27.0"


def test_what_cannot_be_told_is_not_stale(tree, tmp_path):
    commit(tree, {"app/send.py": "pass\n"})
    (tmp_path / "outside.py").write_text("pass\n")
    (tree / "link.py").symlink_to(tmp_path / "outside.py")
    os.mkfifo(tree / "pipe.py")
    for path in ("../outside.py", str(tmp_path / "outside.py"), "link.py", "pipe.py", "nul\0.py", "x" * 5000):
        assert stale(tree, Citation(path, CALL)) == ""
    assert stale(tree, seconds=0) == ""
    assert stale(tree)
    shutil.rmtree(tree)
    assert stale(tree) == ""


async def test_staleness_follows_the_branch_and_dead_ends_cite_the_code_they_were_tried_on(memory, repo):
    async def statuses():
        return sorted((lesson.type, lesson.status) for lesson in await found(memory, repo))

    await ingest(memory, rounding_fixed(repo, 2))
    fresh = [("bugfix", "active"), ("dead-end", "active"), ("dead-end", "active")]
    assert await statuses() == fresh

    git(repo, "switch", "-c", "floats")
    commit(repo, {"shop/prices.py": FILES["shop/prices.py"].replace("Decimal(text)", "float(text)")})
    assert await statuses() == [("bugfix", "stale"), *fresh[1:]]
    commit(repo, {"shop/invoice.py": "def total_of(total):\n    return total.quantize(CENT)\n"})
    assert await statuses() == [("bugfix", "stale"), ("dead-end", "active"), ("dead-end", "stale")]

    git(repo, "switch", "main")
    assert await statuses() == fresh


async def test_a_stale_lesson_ranks_below_an_equal_one_that_holds(memory, repo):
    holding = await memory.remember("Totals are exact", project=repo, files=["shop/invoice.py:12"])
    changed = await memory.remember("Totals are exact", project=repo, files=["shop/prices.py:7"])
    assert [lesson.id for lesson in await found(memory, repo, "exact totals")] == [changed.id, holding.id]
    commit(repo, {"shop/prices.py": "pass\n"})
    assert [lesson.id for lesson in await found(memory, repo, "exact totals")] == [holding.id, changed.id]
