from observer.memory import client
from tests.support.upkept import files_holding, observer, rounding_fixed, said, saved


def test_correcting_from_the_command_line(keywords_only, repo, home):
    inside = repo / "shop"
    note = observer(
        "remember", "Prices are floats", "--file", "prices.py:7", "--tried", "Cents: slow", "--json", cwd=inside
    )
    assert (note["files"], note["tried"]) == (["shop/prices.py"], [{"what": "Cents", "outcome": "slow"}])
    new = observer("remember", "Quokka wants Decimals", "--file", ".", "--supersedes", note["id"], "--json", cwd=inside)
    assert observer("edit", new["id"], "--why", "Half cents", "--json", cwd=repo)["why"] == "Half cents"
    assert "Pinned" in observer("pin", new["id"], cwd=repo)
    assert "Half cents" in observer("why", "prices.py", cwd=inside)
    assert "Not so" in observer("invalidate", new["id"], "--reason", "Not so", cwd=repo)
    assert "--yes" in observer("forget", "--project", repo, cwd=repo, code=2)
    assert "no observation 99" in observer("forget", 99, cwd=repo, code=1)
    assert "own transcripts" in observer("forget", new["id"], cwd=repo)
    assert files_holding(home, "quokka") == []


def test_upkeep_beside_a_running_daemon(keywords_only, repo, home):
    stories = [rounding_fixed(repo, 2), rounding_fixed(repo, 3), said(repo, 4, "We use npm for installs.")]
    paths = map(saved, [*stories, said(repo, 5, "We moved from npm to pnpm.")])
    client.start_daemon(home)
    try:
        observer("ingest", *paths, cwd=repo)
        assert "Merge #" in observer("consolidate", "--dry-run", cwd=repo)
        assert observer("consolidate", "--json", cwd=repo)["counts"]["merged"] == 3
        assert "Week of 2026-03-02" in observer("digest", cwd=repo)
        assert "undone" in observer("consolidate", "--undo", "last", cwd=repo)
        assert "tolerance" in observer("why", "--branch", cwd=repo)
        assert "observer review --accept 1" in observer("review", cwd=repo)
        assert observer("review", "--accept", 1, "--json", cwd=repo)[0]["accepted"]

        backup = observer("backup", "--json", cwd=repo)["path"]
        observer("remember", "After the backup", cwd=repo)
        observer("forget", "--session", "day-5", "--yes", cwd=repo)
        assert files_holding(home, "pnpm") == []
        assert observer("restore", "--json", cwd=repo) == {"restored": backup}
        assert len(client.request(home, "GET", "/api/search", query={"project": repo})) == 6
    finally:
        client.stop_daemon(home)
