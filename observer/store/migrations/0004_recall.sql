-- What was put into an agent's context. A context is a session's main conversation, or one of its subagents.
CREATE TABLE injections (
    id INTEGER PRIMARY KEY,
    project_id INTEGER NOT NULL,  -- 0 if the project was not known yet
    worktree TEXT NOT NULL,
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    subagent TEXT NOT NULL,
    occasion TEXT NOT NULL,       -- 'briefing', 'prompt', 'failure', 'read', 'edit' or 'nudge'
    at REAL NOT NULL,
    text TEXT NOT NULL,
    notice TEXT NOT NULL,
    tokens INTEGER NOT NULL
);
CREATE INDEX injections_by_context ON injections (session, agent, subagent, at);
CREATE INDEX injections_by_project ON injections (project_id, at);

CREATE TABLE injected_observations (
    injection_id INTEGER NOT NULL REFERENCES injections ON DELETE CASCADE,
    position INTEGER NOT NULL,
    observation_id INTEGER NOT NULL,
    form TEXT NOT NULL,           -- 'whole', 'row', 'covered' or 'pointer'
    reason TEXT NOT NULL,
    fetched_at REAL,
    PRIMARY KEY (injection_id, position)
) WITHOUT ROWID;
CREATE INDEX injected_observations_by_observation ON injected_observations (observation_id);

CREATE TABLE injected_sessions (
    injection_id INTEGER NOT NULL REFERENCES injections ON DELETE CASCADE,
    session_row INTEGER NOT NULL,
    PRIMARY KEY (injection_id, session_row)
) WITHOUT ROWID;
CREATE INDEX injected_sessions_by_session ON injected_sessions (session_row);

-- An injection quotes what it names, so it goes with it.
CREATE TRIGGER injections_follow_observations AFTER DELETE ON observations BEGIN
    DELETE FROM injections WHERE id IN (SELECT injection_id FROM injected_observations WHERE observation_id = old.id);
END;
CREATE TRIGGER injections_follow_sessions AFTER DELETE ON sessions BEGIN
    DELETE FROM injections WHERE id IN (SELECT injection_id FROM injected_sessions WHERE session_row = old.row);
END;

-- When a context was last emptied by compaction or a clear.
CREATE TABLE lost_contexts (
    session TEXT NOT NULL,
    agent TEXT NOT NULL,
    subagent TEXT NOT NULL,
    at REAL NOT NULL,
    PRIMARY KEY (session, agent, subagent)
) WITHOUT ROWID;

-- An injection that asked the agent to `remember`, and what the note will be about.
CREATE TABLE nudges (
    injection_id INTEGER PRIMARY KEY REFERENCES injections ON DELETE CASCADE,
    nudge TEXT NOT NULL,
    answered_at REAL
);

CREATE INDEX observations_by_branch ON observations (project_id, branch, valid_from);
CREATE INDEX observations_pinned ON observations (project_id, valid_from) WHERE pinned;

-- The rows of `observation_files` that the guard may speak of. It looks them up after every read and edit, and a busy
-- file has far more lessons than dead ends. Each revision writes its files anew, which keeps this true.
CREATE TABLE guarded_files (
    path TEXT NOT NULL,
    observation_id INTEGER NOT NULL,
    PRIMARY KEY (path, observation_id)
) WITHOUT ROWID;
CREATE VIEW files_to_guard AS
    SELECT f.path, f.observation_id FROM observation_files f JOIN observations o ON o.id = f.observation_id
    WHERE o.backing IS NOT NULL OR (o.type = 'dead-end' AND o.source = 'user')
       OR (f.path LIKE '%/' AND o.type != 'dead-end');
INSERT INTO guarded_files SELECT * FROM files_to_guard;
CREATE TRIGGER guarded_files_come AFTER INSERT ON observation_files BEGIN
    INSERT OR IGNORE INTO guarded_files
    SELECT * FROM files_to_guard WHERE observation_id = new.observation_id AND path = new.path;
END;
CREATE TRIGGER guarded_files_go AFTER DELETE ON observation_files BEGIN
    DELETE FROM guarded_files WHERE path = old.path AND observation_id = old.observation_id;
END;
