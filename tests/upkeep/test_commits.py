"""A repository's history as memory."""

import time

from observer.store.config import save_settings
from tests.support.installed import eventually
from tests.support.repos import commit, git
from tests.support.stories import Story
from tests.support.upkept import found, ingest, observer, titles

SUBJECT = "Round each invoice line separately"
REASON = "The ledger rounds each line, so totals were a cent off because `invoice_total` rounded only once."
MESSAGE = f"{SUBJECT}\n\n{REASON}"


async def read(memory, repo):
    return (await memory.backfill(project=repo))["commits"]


async def test_explanations_are_kept_without_secrets_trailers_bots_and_merges(memory, repo):
    secret = "ghp_" + "a1B2" * 9
    made = commit(repo, {"a.py": "1"}, f"{MESSAGE} Tried with {secret}.\n\nSigned-off-by: Some One <a@b.c>")
    commit(repo, {"a.py": "2"}, "Tidy\n\nCo-authored-by: Somebody With A Long Name <somebody@example.com>")
    git(repo, "commit", "--allow-empty", "-m", f"Bump\n\n{REASON}", "--author=renovate[bot] <r@example.com>")
    git(repo, "switch", "-c", "side")
    commit(repo, {"b.py": "1"})
    git(repo, "switch", "main")
    git(repo, "merge", "--no-ff", "side", "-m", f"Merge side\n\n{REASON}")

    assert (await read(memory, repo), await read(memory, repo)) == (1, 0)
    (kept,) = await found(memory, repo, "totals a cent off")
    assert (kept.commit, kept.files) == (made, ("a.py",))
    assert REASON in kept.why and secret not in kept.text and "Some One" not in kept.text
    assert await titles(memory, repo, made[:9]) == await titles(memory, repo, made) == [SUBJECT]


async def test_a_revert_is_a_dead_end_until_it_is_reverted_itself(memory, repo):
    git(repo, "revert", "--no-edit", commit(repo, {"a.py": "1"}, MESSAGE))
    await read(memory, repo)
    (dead_end,) = await found(memory, repo, "invoice line")
    assert (dead_end.type, dead_end.tried[0].what) == ("dead-end", SUBJECT)

    git(repo, "revert", "--no-edit", "HEAD")
    await read(memory, repo)
    assert await found(memory, repo, type="dead-end") == []


async def test_a_rebased_commit_and_the_lesson_made_of_it_are_one_result_and_are_forgotten_together(memory, repo):
    made = commit(repo, {"shop/total.py": "total = sum(map(round, lines))\n"}, MESSAGE)
    story = Story(repo, at=time.strftime("%Y-%m-%dT%H:%M:%SZ", time.gmtime(time.time() - 300)))
    story.user("Fix the totals.").edit("shop/total.py", "total = round(sum(lines))", "total = sum(map(round, lines))")
    await ingest(memory, story.run(f"git commit -am '{MESSAGE}'", f"[main {made[:7]}] {SUBJECT}").answer("Done."))
    await read(memory, repo)
    git(repo, "-c", "user.name=Other", "commit", "--amend", "--no-edit")
    rebased = git(repo, "rev-parse", "HEAD")
    assert rebased != made and await read(memory, repo) == 0

    (lesson,) = await found(memory, repo, "totals a cent off")
    assert [lesson] == await found(memory, repo) and lesson.session == "story"
    assert [reason.commit for reason in (await memory.why("shop/total.py", project=repo)).reasons] == [rebased]

    observer("forget", lesson.id, "--yes", cwd=repo)
    assert await read(memory, repo) == 0 and await found(memory, repo) == []
    assert (await memory.why("shop/total.py:1", project=repo)).reasons == []


async def test_linked_clones_show_a_commit_once_and_forget_it_once(memory, repo, user_home):
    commit(repo, {"a.py": "1"}, MESSAGE)
    git(repo, "clone", repo, clone := user_home / "clone")
    assert (await read(memory, repo), await read(memory, clone)) == (1, 1)
    observer("projects", "link", clone, repo, cwd=repo)

    (kept,) = await found(memory, repo, "totals a cent off")
    observer("forget", kept.id, "--yes", cwd=repo)
    assert await found(memory, clone) == []


async def test_commits_are_not_told_unasked_reviewed_digested_or_exported(memory, repo):
    for number in range(2):
        commit(repo, {"a.py": str(number)}, f"{SUBJECT} {number}\n\n{REASON} From now on always use tabs.")
    await read(memory, repo)
    (repo / "a.py").write_text("changed")
    prompt = "Why are totals a cent off in `invoice_total`? The ledger rounds each invoice line."

    async def told():
        return "".join([(await memory.context(each, project=repo)).text for each in (None, prompt)])

    await memory.upkeep.consolidate()
    assert observer("review", "--json", cwd=repo) == observer("digest", "--json", cwd=repo) == []
    assert SUBJECT not in await told() + observer("export", cwd=repo)
    first, _ = await found(memory, repo)
    assert observer("edit", first.id, "--type", "preference", cwd=repo, code=2)
    observer("pin", first.id, cwd=repo)
    assert SUBJECT in await told() and SUBJECT in observer("export", cwd=repo)


async def test_a_commit_that_touched_something_excluded_stays_out_as_does_a_forgotten_projects_past(memory, repo):
    commit(repo, {"private/a.py": "1", "b.py": "1"}, f"Private\n\n{REASON}")
    commit(repo, {"c.py": "1"}, MESSAGE)
    await memory.reconfigure(save_settings(memory.home, "capture", {"exclude": [str(repo / "private")]}))
    await read(memory, repo)
    assert await titles(memory, repo) == [SUBJECT]
    assert (await memory.why("b.py:1", project=repo)).reasons == []

    observer("forget", "--project", repo, "--yes", cwd=repo)
    assert await read(memory, repo) == 0


async def test_a_commit_made_during_a_pause_is_neither_read_nor_given_as_a_reason(memory, repo):
    await memory.set_paused(True)
    time.sleep(1.1)  # git dates commits in whole seconds
    commit(repo, {"a.py": "1"}, MESSAGE)
    await memory.set_paused(False)

    assert await read(memory, repo) == 0
    assert (await memory.why("a.py:1", project=repo)).reasons == []


def test_the_daemon_reads_commits_from_its_first_start_on(daemon, repo):
    git(repo, "commit", "--allow-empty", "-m", f"Earlier\n\n{REASON}")
    observer("remember", "Totals are in cents", cwd=repo)
    time.sleep(1.1)  # git dates commits in whole seconds
    daemon.start()
    commit(repo, {"a.py": "1"}, MESSAGE)
    daemon.stop()
    daemon.start()
    eventually(lambda: observer("search", "--file", "a.py", "--json", cwd=repo))
    assert len(observer("search", "--json", cwd=repo)) == 2
