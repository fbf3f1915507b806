import gzip
import json

from observer.store.config import save_settings
from tests.support.daemons import assert_tells_the_webhook_story, flaky_webhook
from tests.support.installed import observer, observer_json
from tests.support.model_server import ModelServer
from tests.support.stories import Story, invoice_rounding


def test_from_a_compressed_file_down_to_the_evidence(repo, user_home, tmp_path):
    path = tmp_path / "session.jsonl.gz"
    path.write_bytes(gzip.compress(flaky_webhook("codex", "/somewhere/else", user_home)[1]))
    assert "3 new observations" in observer("ingest", path, "--project", repo).stdout
    assert "nothing new" in observer("ingest", path, "--project", repo).stdout
    found = observer_json("search", cwd=repo)
    assert_tells_the_webhook_story(found)
    fix = next(o for o in found if o["type"] == "bugfix")
    assert fix["valid_from"].startswith("2026-12-25T08:2") and fix["project"] == str(repo)
    assert observer("timeline", fix["id"], cwd=repo).stdout.count("dead-end") == 2
    assert "TimeoutError" in observer("show", f"#{fix['id']}", "--evidence", cwd=repo).stdout
    assert f"codex --cd {repo} resume" in observer("sessions", "webhook", cwd=repo).stdout


def test_bad_input_is_named_in_one_line_each_and_the_rest_is_read(repo, tmp_path):
    lines = invoice_rounding(Story(repo)).transcript.split("\n")
    (tmp_path / "good.jsonl").write_text("\n".join([lines[0], "{broken", *lines[1:]]))
    (tmp_path / "notes.txt").write_text("Just some notes\n")
    (tmp_path / "cut.jsonl.gz").write_bytes(gzip.compress(b"{}\n" * 100)[:20])
    (tmp_path / "empty").mkdir()
    names = ["missing.jsonl", "notes.txt", "cut.jsonl.gz", "empty", "good.jsonl"]
    said = observer("ingest", *names, code=1, cwd=tmp_path).stderr.splitlines()
    assert sorted(name for line in said for name in names if f"/{name}" in line) == sorted(names) and len(said) == 5
    assert "line 2" in said[0]
    assert len(observer_json("search", "--type", "bugfix", cwd=repo)) == 1


def test_history_reaches_the_model_only_after_an_estimate_and_a_yes(home, repo, user_home, monkeypatch):
    monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
    path = invoice_rounding(Story(repo)).save(user_home / ".claude")
    with ModelServer() as server:
        save_settings(home, "model", server.settings())
        said = observer("ingest", path).stderr
        assert "1 call" in said and "--yes" in said and server.requests == []
        observer("ingest", path, "--yes")
        observer("ingest", path, "--yes")
        assert len(server.requests) == 1


def test_a_key_in_the_repository_or_the_environment_is_not_used_unasked(repo, user_home, monkeypatch):
    with ModelServer() as server:
        monkeypatch.setenv("ANTHROPIC_BASE_URL", server.url)
        monkeypatch.setenv("ANTHROPIC_API_KEY", "dummy")
        (repo / ".env").write_text("ANTHROPIC_API_KEY=dummy\n")
        report = observer_json("ingest", invoice_rounding(Story(repo)).save(user_home / ".claude"), "--yes", cwd=repo)
        assert report["observations"] == 3 and server.requests == []


def test_an_empty_answer_says_what_was_covered_and_is_no_failure(repo):
    result = observer("search", "anything", "--since", "7d", "--json", cwd=repo)
    assert json.loads(result.stdout) == [] and "Nothing found." in result.stderr
    assert "someday" in observer("search", "--since", "someday", code=2, cwd=repo).stderr
    assert "Did you mean 'search'?" in observer("serach", code=2).stderr
