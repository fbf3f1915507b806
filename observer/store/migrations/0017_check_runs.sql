-- Each run of a command that builds, tests or lints, for the handbook. A row lasts as long as its event's text.
CREATE TABLE check_runs (
    event_id INTEGER NOT NULL REFERENCES events ON DELETE CASCADE ON UPDATE CASCADE,  -- a rewind renumbers events
    thread_id INTEGER NOT NULL,
    purpose TEXT NOT NULL,
    folder TEXT NOT NULL,  -- repo-relative; '' for the root
    command TEXT NOT NULL,
    at REAL NOT NULL,
    passed INTEGER NOT NULL,
    error TEXT NOT NULL,   -- the first signature of its failure
    PRIMARY KEY (event_id, command)
) WITHOUT ROWID;
CREATE INDEX check_runs_by_thread ON check_runs (thread_id);
CREATE INDEX check_runs_by_command ON check_runs (command);

CREATE TRIGGER check_runs_follow_events AFTER UPDATE OF body ON events
BEGIN DELETE FROM check_runs WHERE event_id = new.id; END;

CREATE TRIGGER injections_follow_check_runs AFTER DELETE ON check_runs
WHEN old.passed AND NOT EXISTS (SELECT 1 FROM check_runs WHERE command = old.command AND passed)
BEGIN DELETE FROM injections WHERE occasion = 'briefing' AND instr(text, '`' || old.command || '`'); END;

CREATE INDEX observations_by_user ON observations (project_id, valid_from) WHERE source = 'user';
