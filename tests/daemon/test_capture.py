"""An agent works under a running daemon."""

import os
import random
import shutil
import time

import pytest

from observer.memory import client
from observer.store.config import save_settings
from tests.support import RECORDINGS
from tests.support.daemons import append, assert_tells_the_webhook_story, flaky_webhook
from tests.support.installed import eventually, observer, observer_json
from tests.support.model_server import ModelServer
from tests.support.repos import make_repo
from tests.support.secrets import SECRETS
from tests.support.stories import Story, invoice_rounding


def now(repo, session="story"):
    return Story(repo, session=session, at=time.time() - 30)


def stored_bytes(home):
    return b"".join(path.read_bytes() for path in home.path.rglob("*") if path.is_file())


@pytest.mark.parametrize("thinking", [True, False])
@pytest.mark.parametrize("agent", ["claude-code", "codex"])
def test_a_recording_appended_in_pieces_gives_two_dead_ends_and_the_fix(daemon, repo, user_home, agent, thinking):
    daemon.start()
    path, data = flaky_webhook(agent, repo, user_home, thinking=thinking)
    cuts = sorted(random.Random(7).sample(range(len(data)), 25))
    for start, end in zip([0, *cuts], [*cuts, len(data)], strict=True):
        append(path, data[start:end])
        time.sleep(0.05)
    eventually(lambda: daemon.search(repo, type="bugfix"))
    assert daemon.settled()["problems"] == []
    assert_tells_the_webhook_story(daemon.search(repo))
    (session,) = daemon.sessions()
    assert (session["agent"], session["prompts"], session["failed_calls"]) == (agent, 1, 3)
    assert session["id"] in session["resume"]


def test_a_first_start_begins_from_now_and_backfill_reads_the_rest(daemon, repo, user_home):
    story = invoice_rounding(now(repo))
    story.save(user_home / ".claude")
    invoice_rounding(now(repo, "older")).save(user_home / ".claude")
    daemon.start()
    story.user("And what does the ledger do?").answer("It books each invoice.").save(user_home / ".claude")
    (session,) = eventually(daemon.sessions)
    assert (session["prompts"], session["tool_calls"]) == (1, 0)
    assert observer_json("backfill", "--since", "7d")["sessions"] == 2
    assert sorted(session["prompts"] for session in daemon.sessions()) == [1, 2]
    assert observer_json("backfill")["events"] == 0


def test_work_done_while_stopped_is_caught_up_and_nothing_is_doubled(daemon, repo, user_home):
    daemon.start()
    story = now(repo).user("What is in this folder?").run("ls", "a.py").answer("One module.")
    path = story.save(user_home / ".claude")
    eventually(daemon.sessions)
    daemon.stop()
    invoice_rounding(story).save(user_home / ".claude")
    shutil.copy(path, path.with_name("copy.jsonl"))
    daemon.start()
    daemon.settled()
    assert len(daemon.search(repo, type="bugfix,dead-end")) == 3
    assert [session["prompts"] for session in daemon.sessions()] == [2]


def test_a_folder_that_is_deleted_and_made_again_is_still_watched(daemon, repo, user_home):
    daemon.start()
    for count, name in enumerate(["first", "second"], 1):
        now(repo, name).user("Explain the ledger").answer("It books invoices.").save(user_home / ".claude")
        eventually(lambda count=count: len(daemon.sessions()) == count, 20)
        shutil.rmtree(user_home / ".claude")


def test_a_subagent_belongs_to_its_parents_session(daemon, user_home):
    daemon.start()
    shutil.copytree(RECORDINGS / "claude-code" / "subagent" / "projects", user_home / ".claude" / "projects")
    eventually(lambda: [session["tool_calls"] > 1 for session in daemon.sessions()] == [True])


def test_a_stop_hook_ends_a_turn_that_has_no_end_marker(daemon, repo, user_home):
    daemon.start()
    story = invoice_rounding(now(repo))
    story.records[-1]["message"]["stop_reason"] = None
    path = story.save(user_home / ".claude")
    eventually(daemon.sessions)
    assert daemon.search(repo) == []
    daemon.hook("claude-code", "Stop", {"session_id": "story", "cwd": str(repo), "transcript_path": str(path)})
    eventually(lambda: daemon.search(repo, type="bugfix"), 30)


def test_what_is_said_during_a_pause_stays_out_for_good(daemon, home, repo, user_home):
    daemon.start()
    story = now(repo).user("Before the break").answer("Noted.")
    story.save(user_home / ".claude")
    observer("pause")
    story.at = time.time() - 0.999
    story.user("The codeword is xylophone").save(user_home / ".claude")
    observer("resume")
    story.at = time.time()
    path = story.user("After the break").answer("Welcome back.").save(user_home / ".claude")
    eventually(lambda: daemon.sessions()[0]["prompts"] == 2)
    assert observer_json("ingest", path)["withheld"] == 1
    assert b"xylophone" not in stored_bytes(home)


def test_an_excluded_project_leaves_no_text_even_of_an_open_call(daemon, home, repo, user_home):
    secret = make_repo(user_home / "clients" / "secret")
    daemon.start()
    observer("projects", "exclude", secret)
    story = now(secret, "hidden").user("The codeword is xylophone")
    story.cwd = str(user_home)
    story.run("echo xylophone").records.pop()
    story.save(user_home / ".claude")
    invoice_rounding(now(repo)).save(user_home / ".claude")
    eventually(daemon.sessions)
    daemon.settled()
    assert [session["project"] for session in daemon.sessions()] == [str(repo)]
    assert b"xylophone" not in stored_bytes(home)


def test_secrets_reach_no_file_and_every_file_is_private(daemon, home, repo, user_home):
    daemon.start()
    story = now(repo)
    for secret in SECRETS:
        story.user(f"Use this: {secret.text}").run(secret.text, secret.text, code=1)
        story.edit("app.py", "old", secret.text).answer(f"Fixed, because of {secret.text}")
    story.user("Also <private>xylophone</private> this").answer("Done.").save(user_home / ".claude")
    eventually(lambda: [session["prompts"] for session in daemon.sessions()] == [len(SECRETS) + 1])
    daemon.settled()
    stored = stored_bytes(home)
    assert [secret.kind for secret in SECRETS if secret.value.encode() in stored] == []
    assert b"xylophone" not in stored
    assert [path.name for path in [home.path, *home.path.iterdir()] if path.stat().st_mode & 0o077] == []


def test_a_drifted_format_is_reported_until_the_file_yields_events(daemon, repo, user_home):
    daemon.start()
    story = now(repo)
    path = story.save(user_home / ".claude")
    append(path, b'{"type": "utterance.v9", "sessionId": "story", "words": "hello"}\n' * 40)
    assert "changed its format" in eventually(daemon.problems)[0]
    story.user("Back to normal?").answer("Yes.").save(user_home / ".claude")
    eventually(lambda: daemon.sessions() and not daemon.problems())


def test_a_wrong_setting_is_reported_and_capture_goes_on(daemon, home, repo, user_home):
    daemon.start()
    home.config.write_text("[recall]\ngaurd = false\n")
    assert "Did you mean 'guard'?" in eventually(daemon.problems)[0]
    invoice_rounding(now(repo)).save(user_home / ".claude")
    eventually(lambda: daemon.search(repo))
    home.config.unlink()
    save_settings(home, "recall", {"guard": False})
    eventually(lambda: not daemon.problems())
    assert daemon.search(repo, "rounding")


def test_any_agent_can_post_events(daemon, repo):
    daemon.start()
    event = {"observer_event": 1, "agent": "mine", "session": "s", "cwd": str(repo), "time": time.time()}
    prompt = event | {"kind": "prompt", "text": "Set up the VPN"}
    assert client.request(daemon.home, "POST", "/api/events", body=prompt)["events"] == 1
    assert client.request(daemon.home, "POST", "/api/events", body=prompt)["events"] == 0
    assert [session["agent"] for session in daemon.sessions()] == ["mine"]


def test_a_home_with_spaces_and_accents_works_in_the_c_locale(daemon, user_home):
    folder = user_home / "Zoë Example"
    repo = make_repo(folder / "café app")
    os.environ.update(LANG="C", LC_ALL="C", CLAUDE_CONFIG_DIR=str(folder / "cläude"))
    daemon.start()
    invoice_rounding(now(repo)).save(folder / "cläude")
    eventually(lambda: daemon.search(repo))
    assert "café app" in observer("search", "--all-projects", cwd=repo).stdout


def test_a_session_that_began_before_the_first_start_is_told_in_order_after_a_backfill(daemon, repo, user_home):
    path, data = flaky_webhook("claude-code", repo, user_home)
    half = data.index(b"\n", len(data) * 2 // 3) + 1
    append(path, data[:half])
    daemon.start()
    append(path, data[half:])
    eventually(daemon.sessions)
    daemon.settled()
    observer("backfill", "--since", "2026-01-01")
    assert_tells_the_webhook_story(daemon.search(repo))
    (session,) = daemon.sessions()
    assert "flaky" in session["title"] and session["left_open"] == []


def test_history_copied_into_a_fork_does_not_reach_the_model_but_new_work_does(daemon, home, repo, user_home):
    os.environ["ANTHROPIC_API_KEY"] = "dummy"
    with ModelServer() as server:
        save_settings(home, "model", server.settings())
        daemon.start()
        story = invoice_rounding(Story(repo, at="2026-06-01T09:00:00Z"))
        story.at = time.time()
        story.user("Now rename the ledger columns")
        for number in range(12):
            story.edit("ledger.py", f"column_{number}", f"field_{number}")
        story.answer("Renamed them, because the export needs stable names.").save(user_home / ".claude")
        eventually(lambda: server.requests and daemon.get("status")["queue"]["model"] == 0)
        (request,) = server.requests
    assert "ledger columns" in request.user and "parse_price" not in request.user


def test_pause_works_although_the_settings_are_wrong(daemon, home):
    daemon.start()
    home.config.write_text("[oops")
    observer("pause")
    assert daemon.get("status")["paused_since"]
