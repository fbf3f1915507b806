import json
import sqlite3
from contextlib import closing

import pytest

from observer.agents import AGENTS
from observer.records.events import Kind, Outcome
from observer.records.hooks import Moment
from observer.records.problems import ObserverError
from tests.support.transcripts import Follower, events_in, recorded, texts

NOW = 1_798_190_000_000


class Store:
    """A recorded database that OpenCode goes on writing."""

    def __init__(self, path, connection):
        self.follower, self.sql = Follower(path), connection.execute
        self.sql("PRAGMA journal_mode = WAL")
        self.message, self.session = self.sql("SELECT id, session_id FROM message ORDER BY rowid DESC").fetchone()
        self.sql("UPDATE message SET data = json_remove(data, '$.time.completed')")
        self.follower.read()

    def put(self, part_id, **data):
        upsert = "INSERT INTO part VALUES (?, ?, ?, ?, ?, ?) ON CONFLICT (id) DO UPDATE SET data = excluded.data"
        self.sql(upsert, (part_id, self.message, self.session, NOW, NOW, json.dumps(data)))
        return self.follower.read()

    def run(self, status, **state):
        state |= {"status": status, "input": {"command": "./go"}, "time": {"start": NOW}}
        return self.put("p1", type="tool", tool="bash", callID="call_0", state=state)


@pytest.fixture
def store(tmp_path):
    path = recorded("opencode", "injected", tmp_path)
    with closing(sqlite3.connect(path, isolation_level=None)) as connection:
        yield Store(path, connection)


def test_a_part_is_read_once_it_is_finished(store):
    assert store.run("running") == []
    assert store.put("p2", type="text", text="Half", time={"start": NOW}) == []
    assert store.follower.position.has_open_call

    (call,) = store.run("completed", output="no", metadata={"exit": 3})
    (message,) = store.put("p2", type="text", text="Half and half", time={"start": NOW, "end": NOW})

    assert (call.outcome, call.exit_code, message.text) == (Outcome.FAILED, 3, "Half and half")
    assert store.follower.read() == []
    assert not store.follower.position.has_open_call


def test_a_call_left_by_a_crash_is_let_go(store):
    store.run("running")
    (call,) = store.put("p2", type="step-start", time={"start": NOW + 86_400_000})
    assert call.outcome is Outcome.UNKNOWN
    assert not store.follower.position.has_open_call


def test_a_refusal_keeps_the_users_words(store):
    (call,) = store.run("error", error="The user rejected permission to use this with the following feedback: not now")
    assert (call.outcome, call.text) == (Outcome.REJECTED, "not now")


def test_rows_that_take_the_numbers_of_deleted_ones_are_not_missed(store):
    store.sql("DELETE FROM part WHERE rowid > 5")
    store.sql("VACUUM")
    assert texts(store.put("p1", type="text", text="After the undo"), Kind.MESSAGE) == ["After the undo"]


def test_a_broken_part_is_named_and_the_rest_is_read(store):
    store.sql("INSERT INTO part VALUES ('p0', ?, ?, 1, 1, x'7bff')", (store.message, store.session))
    assert len(store.put("p1", type="text", text="Next")) == 1
    assert [line.split(", ", 1)[1][:23] for line in store.follower.skipped] == ["part p0: not valid JSON"]


def test_a_child_session_is_a_thread_of_its_parent(store):
    store.sql("UPDATE session SET parent_id = 'ses_parent'")
    events = events_in(store.follower.path)
    start = AGENTS["opencode"].read_hook("session.start", {"session_id": store.session, "parent_id": "ses_parent"})

    assert {(each.session, each.subagent) for each in [*events, start]} == {("ses_parent", store.session)}
    assert (events[0].kind, start.moment) == (Kind.MESSAGE, Moment.SUBAGENT_START)


def test_the_database_is_never_written_and_no_other_table_is_read(tmp_path):
    path = recorded("opencode", "injected", tmp_path)
    before = path.read_bytes()
    assert events_in(path)
    assert path.read_bytes() == before

    with closing(sqlite3.connect(path)) as connection:
        connection.executescript("ALTER TABLE session RENAME TO vault; CREATE VIEW session AS SELECT * FROM vault")
    with pytest.raises(ObserverError, match=r"vault\.\w+ is prohibited"):
        events_in(path)


def test_another_programs_database_is_refused_in_one_line(tmp_path):
    with closing(sqlite3.connect(tmp_path / "notes.db")) as connection:
        connection.execute("CREATE TABLE notes (text)")
    with pytest.raises(ObserverError, match=r"notes\.db: not an OpenCode database"):
        events_in(tmp_path / "notes.db")


@pytest.mark.parametrize("indent", [None, 2])
def test_an_export_gives_the_events_of_the_database(tmp_path, indent):
    path = recorded("opencode", "flaky_webhook", tmp_path)
    with closing(sqlite3.connect(path)) as connection:
        session, directory = connection.execute("SELECT id, directory FROM session").fetchone()
        query = "SELECT id, data FROM part WHERE message_id = ? ORDER BY id"
        messages = [
            {
                "info": json.loads(info),
                "parts": [json.loads(p) | {"id": i} for i, p in connection.execute(query, [key])],
            }
            for key, info in connection.execute("SELECT id, data FROM message ORDER BY id")
        ]
    export = tmp_path / "export.json"
    export.write_text(
        json.dumps({"info": {"id": session, "directory": directory}, "messages": messages}, indent=indent)
    )

    assert events_in(export) == events_in(path)
