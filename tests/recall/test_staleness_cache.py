from dataclasses import replace

import pytest

from observer.recall.staleness import citations
from observer.recall.staleness.cache import CachedCheck
from observer.records.observations import Citation
from tests.support.repos import add_worktree, git, make_repo
from tests.support.shelf import lesson

LINES = "total = sum(price * quantity for price, quantity in basket_lines)\n"


@pytest.fixture
def asked():
    return []


@pytest.fixture
def stale(asked):
    def check(lessons, worktree):
        asked.append(worktree)
        return citations.check(lessons, worktree, seconds=60)

    remembering = CachedCheck(check)
    cited = lesson(1, "Totals", citations=(Citation("cart.py", LINES),))
    return lambda tree, **fields: remembering([replace(cited, **fields)], str(tree))[0].stale


def test_a_verdict_lasts_until_the_cited_file_changes(tmp_path, stale, asked):
    repo = make_repo(tmp_path / "shop", {"cart.py": LINES})
    assert (stale(repo), stale(repo), len(asked)) == ("", "", 1)
    (repo / "cart.py").write_text("total = 0\n")
    assert "have changed" in stale(repo) and "have changed" in stale(repo) and len(asked) == 2
    assert stale(repo, citations=(Citation("cart.py", "total = 0"),)) == ""
    (repo / "cart.py").write_text(LINES)
    assert stale(repo) == ""


def test_each_working_tree_has_its_own_and_follows_its_index(tmp_path, stale):
    repo = make_repo(tmp_path / "shop", {"cart.py": LINES})
    linked = add_worktree(repo, tmp_path / "linked", "other")
    (linked / "cart.py").unlink()
    assert (stale(repo), stale(linked)) == ("", "cart.py no longer exists")
    (linked / "basket.py").write_text(LINES)
    git(linked, "add", "basket.py")
    assert stale(linked) == ""
