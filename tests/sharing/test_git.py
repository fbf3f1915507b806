import json
import os
import re
import shutil
from dataclasses import replace

import pytest
from hypothesis import example, given
from hypothesis import strategies as st

from observer import Memory
from observer.capture.redact import redact
from observer.memory import facade
from observer.records.events import Edit
from observer.records.failures import signatures
from observer.records.observations import Attempt, Backing, Citation
from observer.records.problems import ObserverError, UsageError
from observer.sharing import pickup, shared_file
from observer.store import changes, problems
from observer.store.config import save_settings
from observer.store.lock import Lock
from tests.support import RECORDED_REPO, RECORDINGS
from tests.support.daemons import Daemon, flaky_webhook
from tests.support.installed import eventually, observer
from tests.support.repos import add_worktree, commit, git, make_repo
from tests.support.secrets import SECRETS
from tests.support.shelf import lesson, save
from tests.support.transfers import everything, export, write

LESSONS = ".observer/lessons"
LINES = ["word", "", "## Facts", "\\## Tried", "- Outcome: x", "- item", "  indented", "```", "---", "# é", "a: b"]
LINES += ["<<<<<<< HEAD", ">>>>>>> main"]
TEXT = st.lists(st.sampled_from(LINES), max_size=4).map(lambda lines: redact("\n".join(["start", *lines]).strip()))
CODE = st.text(max_size=20).map(redact)


@pytest.fixture(autouse=True)
async def trusted(memory, repo):
    await memory.sharing.trust(repo)


def file_of(title, front=""):
    return f"---\ntype: discovery\n{front}---\n# {title}\n"


async def seen(memory, folder):
    return sorted(hit.observation.title for hit in await memory.search(project=folder))


async def faults(memory):
    return " ".join(map(str, await problems.standing(memory.db.read)))


async def test_monday_and_thursday_between_two_homes(memory, other, repo, user_home):
    transcript, data = flaky_webhook("codex", repo, user_home)
    await memory.ingest([write(user_home / "monday" / transcript.name, data.decode())])
    ids = [hit.observation.id for hit in await memory.search(project=repo)]
    clone = user_home / "elsewhere" / "webshop"
    git(user_home, "clone", "--quiet", repo, clone)
    assert "git add" in observer("share", *ids, cwd=repo).stderr
    commit(repo)
    assert len(await memory.search(project=repo)) == len(ids)
    assert str(repo) not in "".join(file.read_text() for file in (repo / LESSONS).iterdir())

    await other.sharing.trust(clone)
    daemon = Daemon(other.home).start()
    try:
        git(clone, "pull", "--quiet")
        recorded = (RECORDINGS / "claude-code" / "flaky_webhook" / "hooks.jsonl").read_text(encoding="utf-8")
        hooks = [json.loads(line) for line in recorded.replace(RECORDED_REPO, str(clone)).splitlines()]
        daemon.hook("claude-code", "SessionStart", hooks[0]["payload"])
        eventually(lambda: len(daemon.get("search", all_projects=True)) == len(ids))
        failure = next(hook["payload"] for hook in hooks if hook["event"] == "PostToolUseFailure")
        told = json.dumps(daemon.hook("claude-code", "PostToolUseFailure", failure)).lower()
    finally:
        daemon.stop()
    assert all(word in told for word in ("connection", "retry", "timeout", "from repository")), told


@given(TEXT, st.lists(TEXT, max_size=2), st.lists(st.builds(Attempt, TEXT, TEXT), max_size=2), CODE)
@example("why", [], [], "  x\n---\n\n")
def test_a_file_says_what_was_shared(tmp_path, why, facts, tried, code):
    shared = lesson(
        1,
        "# A title: 用户",
        why=why,
        facts=tuple(facts),
        tried=tuple(tried),
        commit="123e456",
        signatures=("no", "1.10"),
        citations=(Citation("a.py", code, 3),),
        undone=(Edit("a.py", code, code, whole_file=True),),
        backing=Backing.UNDO,
    )
    read = shared_file.read(write(tmp_path / "lesson.md", shared_file.render(shared)))
    assert (read.id, read.draft.wording()) == (shared.uid, shared.wording())


async def test_edits_deletions_and_branches_are_followed(memory, repo):
    commit(repo, {f"{LESSONS}/a.md": file_of("First", "id: a\nauthor: Ana\n")})
    assert await seen(memory, repo) == ["First"]
    first = (await everything(memory))["First"]
    assert (first.origin, first.author) == ("repository", "Ana")
    before = await changes.latest(memory.db.read)
    (repo / LESSONS / "a.md").rename(repo / LESSONS / "renamed.md")
    assert await memory.sharing.pick_up_all() == 0 and await changes.latest(memory.db.read) == before
    commit(repo)

    git(repo, "switch", "--quiet", "-c", "topic")
    commit(repo, {f"{LESSONS}/renamed.md": file_of("Reworded", "id: a\n"), f"{LESSONS}/b.md": file_of("Second")})
    assert await seen(memory, repo) == ["Reworded", "Second"]
    git(repo, "switch", "--quiet", "main")
    assert await seen(memory, repo) == ["First"]
    shutil.rmtree(repo / ".observer")
    assert await seen(memory, repo) == []
    git(repo, "restore", ".")
    assert [hit.observation.id for hit in await memory.search(project=repo)] == [first.id]


async def test_a_lesson_is_open_while_any_worktree_has_it(memory, repo, user_home):
    worktree = add_worktree(repo, user_home / "fix", "fix")
    commit(worktree, {f"{LESSONS}/a.md": file_of("On a branch")})
    assert await seen(memory, worktree) == await seen(memory, repo) == ["On a branch"]
    assert await memory.sharing.pick_up_all() == 0
    git(repo, "worktree", "remove", worktree)
    assert await memory.sharing.pick_up_all() == 1
    assert await seen(memory, repo) == []


async def test_two_clones_each_get_the_lesson(memory, repo, user_home):
    commit(repo, {f"{LESSONS}/a.md": file_of("Shared", "id: a\n")})
    git(user_home, "clone", "--quiet", repo, "clone")
    await memory.sharing.trust(user_home / "clone")
    assert await seen(memory, repo) == await seen(memory, user_home / "clone") == ["Shared"]
    await memory.projects.link(str(user_home / "clone"), str(repo))
    await memory.sharing.pick_up_all()
    assert await seen(memory, repo) == ["Shared"]


async def test_a_file_cannot_reach_beyond_itself(memory, repo):
    mine = await memory.remember("My own lesson", project=repo)
    claims = f"id: {mine.uid}\npinned: true\nsource: user\nproject: null\nclosure: invalid\ndate: 2999-01-01\n"
    write(repo / LESSONS / "a.md", file_of(f"Not mine {SECRETS[0].text}", claims))
    await memory.search(project=repo)
    own, picked = (await everything(memory)).values()
    assert own == mine
    assert (picked.pinned, picked.source, picked.project, picked.closure) == (False, "import", str(repo), None)
    assert picked.valid_from <= picked.recorded_at and SECRETS[0].value not in picked.title
    shutil.rmtree(repo / ".observer")
    assert await seen(memory, repo) == ["My own lesson"]


async def test_the_users_corrections_outlast_edits(memory, repo):
    for name in "ab":
        write(repo / LESSONS / f"{name}.md", file_of(f"Lesson {name}", f"id: {name}\n"))
    scope = await memory.scope(repo)
    a, b = (await everything(memory)).values()
    await memory.invalidate(a.id, "Wrong", project=repo)
    await memory.corrections.forget(scope, [b.id])
    for name in "ab":
        write(repo / LESSONS / f"{name}.md", file_of(f"Edited {name}", f"id: {name}\n"))
    assert await seen(memory, repo) == []


@pytest.mark.parametrize(
    ("text", "cause"),
    [
        ("Just words", "front matter"),
        (file_of("T").replace("discovery", "preference"), "preferences"),
        (file_of("T").replace("discovery", "rumour"), "type must be one of"),
        (file_of("T", "files: [../../x]\n"), "leaves the repository"),
        (file_of("T", "id: good\n"), "id of another file"),
        (file_of("T", "a: &a [x]\nb: *a\n"), "aliases"),
        (file_of("T", f"a: {'[' * 50}{']' * 50}\n"), "nested too deeply"),
        (file_of("T", "a: b: c\n"), "not valid YAML at line 3"),
        (file_of("T", "observer: 2\n"), "newer observer"),
        (file_of("T", "date: 03/04/2026\n"), "date must be"),
        (file_of("T") + "x" * 70_000, "larger than"),
        (file_of(""), "Title"),
        (file_of("T") + "ours\n=======\ntheirs\n>>>>>>> main\n", "merge conflict"),
    ],
    ids=lambda value: value[:12],
)
async def test_a_malformed_file_is_named_until_it_is_gone(memory, repo, text, cause):
    write(repo / LESSONS / "a.md", file_of("Good", "id: good\n"))
    bad = write(repo / LESSONS / "bad.md", text)
    assert await seen(memory, repo) == ["Good"]
    assert "bad.md" in await faults(memory) and cause in await faults(memory)
    bad.unlink()
    await memory.sharing.pick_up_all()
    assert await faults(memory) == ""


@pytest.mark.parametrize("link", [f"{LESSONS}/a.md", LESSONS, ".observer"])
async def test_links_are_not_followed(memory, repo, tmp_path, link):
    write(tmp_path / LESSONS / "a.md", file_of("Outside"))
    (repo / link).parent.mkdir(parents=True, exist_ok=True)
    (repo / link).symlink_to(tmp_path / link)
    assert await seen(memory, repo) == []
    assert "symbolic link" in await faults(memory)
    if not link.endswith(".md"):
        with pytest.raises(ObserverError, match="symbolic link"):
            await memory.sharing.share(await memory.scope(repo), [(await memory.remember("Mine", project=repo)).id])


async def test_the_number_of_files_is_limited(memory, repo, monkeypatch):
    monkeypatch.setattr(pickup, "MAX_FILES", 2)
    for name in "abc":
        write(repo / LESSONS / f"{name}.md", file_of(name))
    assert await seen(memory, repo) == ["a", "b"]
    assert "more than 2 files" in await faults(memory)


async def test_sharing_redacts_keeps_one_file_and_gives_the_author_no_copy(memory, repo):
    scope = await memory.scope(repo, create=True)
    mine = await save(memory.db, lesson(scope.project_id, "Old title", why=SECRETS[0].text, files=("/home/me/x",)))
    (preview,) = await memory.sharing.share(scope, [mine.id], dry_run=True)
    assert not preview.path.exists()
    (first,) = await memory.sharing.share(scope, [mine.id])
    assert SECRETS[0].value not in first.path.read_text() and "/home/me" not in first.path.read_text()
    await save(memory.db, replace(mine, title="New title"))
    assert await seen(memory, repo) == ["New title"]
    write(repo / ".gitignore", ".observer\n")
    (second,) = await memory.sharing.share(scope, [mine.id])
    assert (second.path, second.changed, second.ignored) == (first.path, True, True)

    write(second.path, second.text.replace("New title", "A teammate's correction"))
    assert await seen(memory, repo) == ["A teammate's correction", "New title"]
    with pytest.raises(ObserverError, match="was edited since"):
        await memory.sharing.share(scope, [mine.id])
    assert "A teammate's correction" in second.path.read_text()


async def test_sharing_from_a_subfolder_signs_with_the_git_name_and_prints_a_command_that_works(memory, repo):
    git(repo, "config", "user.name", "Ana Lima")
    mine = await memory.remember("Totals are cents", project=repo)
    folder = write(repo / "src" / "a.py", "").parent
    git(folder, *observer("share", mine.id, cwd=folder).stderr.partition(": git ")[2].split())
    assert "+author: Ana Lima" in git(repo, "diff", "--cached")


async def test_a_file_written_by_hand_gets_the_guards_signatures_from_its_symptom(memory, repo):
    error = "sqlite3.OperationalError: database table is locked: orders"
    write(repo / LESSONS / "a.md", file_of("Use WAL", f"symptom: '{error}'\nfiles: [./db.py]\n"))
    (hit,) = await memory.search(project=repo)
    assert set(hit.observation.signatures) & set(signatures(f"Traceback (most recent call last):\n{error}\n"))
    assert hit.observation.files == ("db.py",)


async def test_what_the_user_did_to_files_without_an_id_outlasts_a_move(memory, repo, tmp_path):
    for title in ("Forgotten", "Invalid", "Pinned"):
        write(repo / LESSONS / f"{title}.md", file_of(title))
    scope = await memory.scope(repo)
    ids = {hit.observation.title: hit.observation.id for hit in await memory.search(project=repo)}
    await memory.corrections.forget(scope, [ids["Forgotten"]])
    await memory.invalidate(ids["Invalid"], "It is wrong", project=repo)
    await memory.corrections.pin(scope, ids["Pinned"])

    moved = repo.rename(tmp_path / "moved")
    await memory.projects.link(str(repo), str(moved), moved=True)
    await memory.sharing.pick_up_all()
    (hit,) = await memory.search(project=moved)
    assert (hit.observation.id, hit.observation.pinned) == (ids["Pinned"], True)

    write(make_repo(repo) / LESSONS / "Pinned.md", file_of("Another repository's"))
    assert await seen(memory, repo) == []  # trust went with the repository, not with its path
    await memory.sharing.trust(repo)
    assert (await seen(memory, repo), await seen(memory, moved)) == (["Another repository's"], ["Pinned"])


async def test_lessons_in_a_subfolder_are_named(memory, repo):
    write(repo / LESSONS / "images" / "a.svg", "")
    nested = write(repo / LESSONS / "db" / "a.md", file_of("Nested"))
    assert await seen(memory, repo) == []
    assert "lessons/db: it is a folder" in await faults(memory) and "images" not in await faults(memory)
    nested.rename(repo / LESSONS / "a.md")
    assert (await seen(memory, repo), await faults(memory)) == (["Nested"], "")


async def test_on_the_authors_next_machine_the_original_replaces_the_copy(memory, other, repo, tmp_path):
    mine = await memory.remember("Totals are cents", project=repo)
    await memory.sharing.share(await memory.scope(repo), [mine.id])
    await other.sharing.trust(repo)
    assert await seen(other, repo) == [mine.title]
    await other.sharing.import_(await export(memory, tmp_path / "all.jsonl"))
    assert [hit.observation.uid for hit in await other.search(project=repo)] == [mine.uid]


async def test_what_must_not_leave_is_refused_whole(memory, repo):
    scope = await memory.scope(repo, create=True)
    fine = await memory.remember("Fine", project=repo)
    liked = await memory.remember("Tabs", project=repo, type="preference")
    everywhere = await memory.remember("Global", everywhere=True)
    for refused in (liked, everywhere):
        with pytest.raises(UsageError, match="yours alone"):
            await memory.sharing.share(scope, [fine.id, refused.id])
    await memory.reconfigure(save_settings(memory.home, "capture", {"local_only": [str(repo)]}))
    with pytest.raises(ObserverError, match="local only"):
        await memory.sharing.share(scope, [fine.id])
    assert git(repo, "status", "--porcelain") == ""


async def test_a_search_leaves_pulled_lessons_to_the_holder_of_the_lock(memory, repo, monkeypatch):
    monkeypatch.setattr(facade, "PICK_UP_LOCK_SECONDS", 0)
    write(repo / LESSONS / "new.md", file_of("Pulled a moment ago"))
    before, command = await changes.latest(memory.db.read), Lock(memory.home)
    assert command.take("command")
    async with Memory(memory.home) as later:
        assert await seen(later, repo) == [] and await changes.latest(memory.db.read) == before
    command.release()
    assert await seen(memory, repo) == ["Pulled a moment ago"]


@pytest.mark.parametrize("with_daemon", [False, True])
async def test_what_was_pulled_is_found_at_once_and_then_a_search_only_reads(memory, repo, with_daemon):
    daemon = Daemon(memory.home).start() if with_daemon else None
    try:
        write(repo / LESSONS / "a.md", file_of("For the command"))
        assert "For the command" in observer("search", cwd=repo).stdout
        write(repo / LESSONS / "b.md", file_of("For the program"))
        assert await seen(memory, repo) == ["For the command", "For the program"]
    finally:
        if daemon:
            daemon.stop()
    files = (memory.home.lock, memory.home.database, f"{memory.home.database}-wal")
    before = [os.stat(file).st_mtime_ns for file in files]
    assert "For the program" in observer("search", cwd=repo).stdout
    assert [os.stat(file).st_mtime_ns for file in files] == before


async def test_an_end_date_is_shared_and_followed_as_it_is_edited(memory, other, repo):
    mine = await memory.remember("Staging is frozen", project=repo, until="2099-01-01T10:00:00Z")
    await memory.sharing.share(await memory.scope(repo), [mine.id])
    await other.sharing.trust(repo)
    assert [hit.observation.until for hit in await other.search(project=repo)] == [mine.until]

    (file,) = (repo / LESSONS).iterdir()
    text = file.read_text()
    for until, titles in (("2020-01-01", []), ("2099-06-01", [mine.title]), ("soon", [])):
        file.write_text(re.sub("until: .*", f"until: {until}", text))
        assert await seen(other, repo) == titles
    assert "until must be written like" in await faults(other)
