-- Where this store stands with its hub. None of it is text of a lesson, and the token is in a file of its own.

CREATE TABLE hub_logs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    name TEXT NOT NULL UNIQUE,             -- the project's name on the hub; empty for the personal log
    project_id INTEGER NOT NULL UNIQUE,    -- 0 for the personal log
    pulled INTEGER NOT NULL DEFAULT 0,     -- the last of the hub's entries that was applied
    pushed INTEGER NOT NULL DEFAULT 0,     -- the last row of `changes` that was looked at
    mark TEXT NOT NULL DEFAULT ''          -- the newest entry that the hub is known to have; a restored hub lacks it
);

CREATE TABLE hub_entries (
    log_id INTEGER NOT NULL REFERENCES hub_logs ON DELETE CASCADE,
    kind TEXT NOT NULL,               -- 'revision', 'retracted', 'forgotten' or 'forgotten-if-own'
    key TEXT NOT NULL,
    sent INTEGER NOT NULL,            -- whether the hub has it
    weight TEXT NOT NULL DEFAULT '[]',
    seal TEXT NOT NULL DEFAULT '',    -- of a revision that was made elsewhere
    PRIMARY KEY (log_id, kind, key)
) WITHOUT ROWID;
CREATE INDEX hub_entries_waiting ON hub_entries (log_id, kind) WHERE NOT sent;

-- Forgotten lessons that a hub is to erase only if they are this person's own. It outlasts leaving and linking.
CREATE TABLE hub_spared (uid TEXT PRIMARY KEY) WITHOUT ROWID;
CREATE INDEX changes_forgotten ON changes (project_id, seq) WHERE kind = 'forgotten';

-- The session records of the personal log. A row outlives its session until the hub has been told.
CREATE TABLE hub_sessions (
    subject TEXT PRIMARY KEY,
    session_row INTEGER UNIQUE REFERENCES sessions ON DELETE SET NULL,
    session TEXT NOT NULL,
    project_uid TEXT NOT NULL,
    hub_project TEXT NOT NULL DEFAULT '',  -- for one that came from another machine: the name it is joined by there
    version INTEGER NOT NULL DEFAULT 1,
    sent INTEGER NOT NULL DEFAULT 0        -- the version that the hub has
) WITHOUT ROWID;

CREATE TRIGGER hub_sessions_summary AFTER UPDATE OF summary ON sessions WHEN old.summary != new.summary BEGIN
    UPDATE hub_sessions SET version = version + 1 WHERE session_row = new.row;
END;
CREATE TRIGGER hub_sessions_passage_comes AFTER INSERT ON passages BEGIN
    UPDATE hub_sessions SET version = version + 1 WHERE session_row = new.session_row;
END;
CREATE TRIGGER hub_sessions_passage_goes AFTER DELETE ON passages BEGIN
    UPDATE hub_sessions SET version = version + 1 WHERE session_row = old.session_row;
END;

-- A revision is only ever rewritten because it quoted a forgotten lesson. The hub's copy does so too.
CREATE TRIGGER hub_retracts AFTER UPDATE OF state ON revisions BEGIN
    INSERT OR IGNORE INTO hub_entries (log_id, kind, key, sent)
    SELECT l.id, 'retracted', new.uid, 0 FROM hub_logs l JOIN observations o USING (project_id)
    WHERE o.id = new.observation_id;
END;

-- Linking removes a project, and brings its earlier changes into another.
CREATE TRIGGER hub_looks_again AFTER DELETE ON projects BEGIN
    UPDATE hub_logs SET pushed = 0;
END;

-- Forgetting a whole project must not erase what teammates wrote from everybody's memory.
-- Its lessons are buried just before it, with the same time.
CREATE TRIGGER hub_project_wiped BEFORE INSERT ON tombstones WHEN new.kind = 'project' BEGIN
    INSERT INTO hub_spared SELECT key FROM tombstones
    WHERE kind = 'observation' AND at = new.at AND key NOT IN (SELECT uid FROM hub_spared);
END;

-- A lesson that is held again, because a teammate has reworded it, is asked about again.
CREATE TRIGGER review_asks_again AFTER UPDATE OF held ON observations
WHEN new.held AND new.ending IS NULL AND (NOT old.held OR old.ending NOTNULL) BEGIN
    DELETE FROM review WHERE subject = new.id AND kind = 'held';
END;
