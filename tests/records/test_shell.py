import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from observer.records.checks import check_key
from observer.records.shell import files_read, files_removed, only_reads, stashes, undoes, unstashes


@pytest.mark.parametrize(
    ("command", "files"),
    [
        ("cat a.py 'my notes.md' 2>/dev/null", ("a.py", "my notes.md")),
        ("cd src && sed -n '1,80p' a.py", ("src/a.py",)),
        ("(cd src; head -n 5 a.py); tail -20 b.py", ("src/a.py", "b.py")),
        ("bash -lc 'nl -ba a.py | sed -n 3,9p'", ("a.py",)),
        ("bat -r 1:9 a.py # the top", ("a.py",)),
        ("pytest | tail -n 20", ()),
        ("sed -i s/a/b/ a.py", ()),
        ("cat > a.sh <<'EOF'\ncat b.py\nEOF\ncat c.py", ("c.py",)),
        ('echo "cat a.py; cat b.py"; cat $FILE', ()),
    ],
)
def test_files_read(command, files):
    assert files_read(command) == files


def test_only_reads():
    assert only_reads("cat a.py; echo ---; cat b.py | head")
    assert not only_reads("cat a.py | python")
    assert not only_reads("make > log; tail log")


@pytest.mark.parametrize(
    ("command", "paths"),
    [
        ("git checkout -- a.py b.py", ("a.py", "b.py")),
        ("git checkout src/a.py && pytest", ("src/a.py",)),
        ("git checkout HEAD src", ("src",)),
        ("git -C lib restore --source HEAD~1 a.py", ("lib/a.py",)),
        ("git restore .", ()),
        ("git reset --hard HEAD", ()),
        ("git revert --no-edit HEAD", ()),
        ("git diff | git apply -R", ()),
        ("git checkout main", None),
        ("git checkout release/1.2", None),
        ("git checkout -b fix origin/main", None),
        ("git restore --staged a.py", None),
        ("git reset HEAD a.py", None),
        ("git revert --abort", None),
        ("git stash", None),
        ("git commit -m 'git reset --hard'", None),
    ],
)
def test_undoes(command, paths):
    assert undoes(command) == paths


def test_a_stash_counts_until_it_is_popped():
    assert stashes("git stash -u && pytest")
    assert not stashes("git stash && pytest; git stash pop")
    assert not stashes("git stash list")
    assert unstashes("git stash pop")
    assert not unstashes("git stash && pytest; git stash pop")


def test_files_removed():
    assert files_removed("cd src && rm -rf a.py build/ && git rm b.py; git rm --cached c") == (
        "src/a.py",
        "src/build",
        "src/b.py",
    )


WORDS = ["git", "-C", "checkout", "stash", "cat", "sed", "cd", "uv", "run", "python", "-m", "npm", "bash", "-c", "tee"]
WORDS += ["--", "'", '"', "\\", "|", "&&", "(", ")", "$(", "<<", "EOF", ">", "\n", "a.py", "''", "\ud83d"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(WORDS), max_size=10).map(" ".join))
def test_no_command_is_an_error(command):
    assert all(files_read(command) + files_removed(command) + (undoes(command) or ()))
    assert isinstance(check_key(command), str)
    assert stashes(command) in (True, False)
