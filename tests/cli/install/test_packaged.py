"""Installed outside the checkout, in each way that the docs give, observer learns from the real clients' recordings."""

import json
import shlex
import shutil

import pytest

from tests.support import RECORDINGS
from tests.support.installed import CACHE, eventually, run

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]


def assert_learns_from_the_recordings(observer, user_home):
    for agent, folder in (("claude-code", ".claude"), ("codex", ".codex")):
        story, repo = RECORDINGS / agent / "flaky_webhook", user_home / agent / "shop"
        repo.mkdir(parents=True)
        [source] = story.glob("*/**/*.jsonl")
        content = source.read_bytes().replace(b"/home/dev/work/shop", bytes(repo))
        transcript = user_home / folder / source.relative_to(story)
        transcript.parent.mkdir(parents=True, exist_ok=True)
        for start in range(0, len(content), 9973):
            with transcript.open("ab") as file:
                file.write(content[start : start + 9973])

        def search(kind, repo=repo):
            return json.loads(run(observer, "search", "--type", kind, "--json", cwd=repo))

        [bugfix] = eventually(lambda: search("bugfix"))
        assert "connection" in bugfix["title"] + bugfix["why"] and len(bugfix["tried"]) == 2
        titles = [found["title"].lower() for found in search("dead-end")]
        assert sorted(("retry" in title, "longer timeout" in title) for title in titles) == [
            (False, True),
            (True, False),
        ]


@pytest.mark.parametrize("source", ["wheel", "git URL"])
def test_as_a_package(clone, source, user_home, tmp_path):
    if source == "wheel":
        run("uv", "build", "--out-dir", tmp_path / "dist", clone)  # by way of the source distribution
        [package] = (tmp_path / "dist").glob("*.whl")
    else:
        package = f"git+{clone.as_uri()}"
    run("uv", "tool", "install", "--python", "python3", "--constraints", CACHE / "constraints.txt", package)
    shutil.rmtree(clone)

    observer = user_home / ".local" / "bin" / "observer"
    run(observer, "install", "--yes", "--agents", "claude-code,opencode", cwd=tmp_path)
    assert_learns_from_the_recordings(observer, user_home)
    run(observer, "doctor", cwd=tmp_path)


def test_with_the_script_whose_second_run_upgrades(clone, user_home, home, tmp_path):
    observer, hooks = user_home / ".local" / "bin" / "observer", user_home / ".codex" / "hooks.json"
    run(clone / "scripts" / "install", "--agents", "codex", "--no-service", cwd=tmp_path)
    assert run("git", "status", "--porcelain", "--ignored", cwd=clone) == ""
    definitions = hooks.read_bytes()

    for name in ("pyproject.toml", "observer/__init__.py"):
        (clone / name).write_text(
            (clone / name).read_text().replace('version = "', 'version = "9').replace('__ = "', '__ = "9')
        )
    run(clone / "scripts" / "install", cwd=tmp_path)
    shutil.rmtree(clone)
    assert json.loads(run(observer, "status", "--json", cwd=tmp_path))["version"].startswith("9")
    assert hooks.read_bytes() == definitions
    assert_learns_from_the_recordings(observer, user_home)

    removal = shlex.split(run(observer, "uninstall", cwd=tmp_path).rpartition("program itself: ")[2])
    assert removal == ["rm", "-r", str(user_home / ".local" / "share" / "session-observer"), str(observer)]
