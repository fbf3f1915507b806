"""Real git repositories for tests."""

import subprocess
from pathlib import Path


def git(folder, *arguments):
    identity = ["-c", "user.name=Dev", "-c", "user.email=dev@example.com", "-c", "protocol.file.allow=always"]
    command = ["git", *identity, "-C", str(folder), *map(str, arguments)]
    return subprocess.run(command, check=True, capture_output=True, encoding="utf-8").stdout.strip()


def commit(repo, files=None, message="Change"):
    """Writes `files` (path: text, or None to delete), commits everything and returns the commit's hash."""
    for name, text in (files or {}).items():
        path = Path(repo, name)
        if text is None:
            path.unlink()
        else:
            path.parent.mkdir(parents=True, exist_ok=True)
            path.write_text(text, encoding="utf-8")
    git(repo, "add", "--all")
    git(repo, "commit", "--quiet", "--allow-empty", "--message", message)
    return git(repo, "rev-parse", "HEAD")


def make_repo(folder, files=None, remote=None):
    """A repository with one commit on `main`. Returns its real path."""
    Path(folder).mkdir(parents=True, exist_ok=True)
    git(folder, "init", "--quiet", "--initial-branch=main")
    if remote:
        git(folder, "remote", "add", "origin", remote)
    commit(folder, files, "Begin")
    return Path(folder).resolve()


def add_worktree(repo, folder, branch):
    git(repo, "worktree", "add", "--quiet", "-b", branch, folder)
    return Path(folder).resolve()
