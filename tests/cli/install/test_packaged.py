"""Installed outside the checkout, in each way that the docs give, observer learns from the real clients' recordings."""

import json
import os
import shlex
import shutil
import subprocess
import sys

import pytest

from tests.support import CHECKOUT, RECORDINGS
from tests.support.installed import eventually

pytestmark = [pytest.mark.full, pytest.mark.timeout(900)]

CACHE = CHECKOUT / ".cache"


def run(*command, **options):
    result = subprocess.run(list(map(str, command)), input="", capture_output=True, text=True, **options)
    assert result.returncode == 0, result.stdout + result.stderr
    return result.stdout


@pytest.fixture
def clone(tmp_path, programs):
    """A repository of the working tree's files, and a uv that installs from what scripts/setup has cached."""
    for name in ("dirname", "mkdir", "ln", "readlink", "basename", "sed"):
        (programs / name).symlink_to(shutil.which(name, path=os.defpath))
    (programs / "uv").symlink_to((CACHE / "bin" / "uv").resolve(strict=True))
    (programs / "python3").symlink_to(os.path.realpath(sys.executable))
    os.environ.update(UV_OFFLINE="1", UV_CACHE_DIR=str(CACHE / "packages"), UV_LINK_MODE="symlink")
    folder = tmp_path / "clone"
    for name in run("git", "ls-files", "-z", "-co", "--exclude-standard", cwd=CHECKOUT).split("\0"):
        if (CHECKOUT / name).is_file():
            (folder / name).parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(CHECKOUT / name, folder / name)
    for arguments in (["init"], ["add", "."], ["commit", "-m", "Release"]):
        run("git", *arguments, cwd=folder)
    return folder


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
