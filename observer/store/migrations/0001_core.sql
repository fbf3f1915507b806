-- Times are seconds since the epoch. JSON columns hold the records of observer/records, defaults left out.

CREATE TABLE meta (key TEXT PRIMARY KEY, value TEXT NOT NULL) WITHOUT ROWID;

CREATE TABLE problems (key TEXT PRIMARY KEY, message TEXT NOT NULL, remedy TEXT NOT NULL, since REAL NOT NULL);

CREATE TABLE pauses (started_at REAL NOT NULL, ended_at REAL);

CREATE TABLE projects (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid TEXT NOT NULL UNIQUE,
    path TEXT NOT NULL,
    remote TEXT NOT NULL DEFAULT ''
);

-- Every path that a project has been seen at. They outlive the folders.
-- A 'former' one was left by a move, and counts only while nothing else is there.
CREATE TABLE aliases (
    path TEXT PRIMARY KEY,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    kind TEXT NOT NULL CHECK (kind IN ('repository', 'worktree', 'folder', 'former'))
) WITHOUT ROWID;
CREATE INDEX aliases_by_project ON aliases (project_id);

-- How far each watched file has been read.
CREATE TABLE transcripts (
    path TEXT PRIMARY KEY,
    agent TEXT NOT NULL,
    stamp TEXT NOT NULL,                      -- size and modification time when it was last read to its end
    position TEXT NOT NULL DEFAULT '{}',
    history_bytes INTEGER NOT NULL DEFAULT 0, -- its size when observer first started; that part is for `backfill`
    reader_version INTEGER NOT NULL DEFAULT 0,
    barren_lines INTEGER NOT NULL DEFAULT 0,  -- read since it last gave an event; many mean that the format drifted
    skipped INTEGER NOT NULL DEFAULT 0,
    captured_at REAL,
    arrived_bytes INTEGER NOT NULL DEFAULT 0  -- its size when it appeared: what is old in that part was copied there
) WITHOUT ROWID;

CREATE TABLE sessions (
    row INTEGER PRIMARY KEY AUTOINCREMENT,
    id TEXT NOT NULL,
    agent TEXT NOT NULL,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    machine TEXT NOT NULL,
    branch TEXT NOT NULL,
    cwd TEXT NOT NULL,
    started_at REAL NOT NULL,
    last_at REAL NOT NULL,
    resume TEXT NOT NULL,
    prompts INTEGER NOT NULL,
    tool_calls INTEGER NOT NULL,
    failed_calls INTEGER NOT NULL,
    summary TEXT NOT NULL,
    UNIQUE (id, agent, project_id)
);
CREATE INDEX sessions_by_project ON sessions (project_id, last_at);
CREATE INDEX sessions_by_time ON sessions (last_at);

-- A session's main conversation, or one of its subagents: the unit that is cut into episodes.
CREATE TABLE threads (
    id INTEGER PRIMARY KEY,
    session_row INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    subagent TEXT NOT NULL,
    note TEXT NOT NULL DEFAULT '{}',
    live INTEGER NOT NULL,
    fresh INTEGER NOT NULL,  -- it has events that were not yet looked at for the end of a turn
    closes_at REAL,          -- when silence ends its open turn; NULL if there is none
    history_until REAL NOT NULL DEFAULT 0,  -- event time up to which it needs consent to go to a model
    UNIQUE (session_row, subagent)
);
CREATE INDEX threads_open ON threads (closes_at) WHERE closes_at IS NOT NULL;

CREATE TABLE episodes (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    started_at REAL NOT NULL,
    ended_at REAL NOT NULL,
    closed_at REAL NOT NULL,
    calls INTEGER NOT NULL,
    note TEXT NOT NULL,
    live INTEGER NOT NULL,
    state TEXT NOT NULL,
    attempts INTEGER NOT NULL DEFAULT 0,
    not_before REAL NOT NULL DEFAULT 0,
    error TEXT NOT NULL DEFAULT ''
);
CREATE INDEX episodes_by_thread ON episodes (thread_id);
CREATE INDEX episodes_by_state ON episodes (state, live);

CREATE TABLE events (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL,
    project_id INTEGER NOT NULL,
    thread_id INTEGER NOT NULL REFERENCES threads ON DELETE CASCADE,
    episode_id INTEGER,  -- NULL until its turn has ended
    at REAL NOT NULL,
    kind TEXT NOT NULL,
    outcome TEXT,
    body TEXT,           -- NULL once pruned or forgotten; the row stays, so that reading the file again adds nothing
    UNIQUE (uid, project_id)
);
CREATE INDEX events_by_episode ON events (thread_id, episode_id);

CREATE TABLE passages (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    session_row INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    project_id INTEGER NOT NULL,
    event_uid TEXT NOT NULL,
    at REAL NOT NULL,
    text TEXT NOT NULL,
    UNIQUE (session_row, event_uid)
);

-- The whole record (wording, evidence, citations, closure) is the `state` of its current revision.
-- The other columns, and the three tables after `revisions`, repeat the parts that queries filter on.
CREATE TABLE observations (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    uid TEXT NOT NULL UNIQUE,
    project_id INTEGER NOT NULL,  -- 0 if global
    revision TEXT NOT NULL,
    type TEXT NOT NULL,
    source TEXT NOT NULL,
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    branch TEXT NOT NULL,
    origin TEXT NOT NULL,
    valid_from REAL NOT NULL,
    valid_to REAL,
    recorded_at REAL NOT NULL,
    ending TEXT,                  -- NULL while it is open
    successor TEXT,
    pinned INTEGER NOT NULL,
    held INTEGER NOT NULL,
    backing TEXT,
    uses INTEGER NOT NULL DEFAULT 0,
    episode_id INTEGER            -- the last episode that worded it
);
CREATE INDEX observations_by_project ON observations (project_id, valid_from);
CREATE INDEX observations_by_type ON observations (project_id, type, valid_from);
CREATE INDEX observations_by_time ON observations (valid_from);
CREATE INDEX observations_by_session ON observations (session, valid_from);
CREATE INDEX observations_by_episode ON observations (episode_id) WHERE episode_id IS NOT NULL;

CREATE TABLE revisions (
    id INTEGER PRIMARY KEY,
    uid TEXT NOT NULL UNIQUE,
    observation_id INTEGER NOT NULL REFERENCES observations ON DELETE CASCADE,
    parent TEXT NOT NULL,
    at REAL NOT NULL,
    source TEXT NOT NULL,
    author TEXT NOT NULL,
    machine TEXT NOT NULL,
    note TEXT NOT NULL,
    state TEXT NOT NULL
);
CREATE INDEX revisions_by_observation ON revisions (observation_id);

CREATE TABLE evidence (
    observation_id INTEGER NOT NULL REFERENCES observations ON DELETE CASCADE,
    event_uid TEXT NOT NULL,
    PRIMARY KEY (observation_id, event_uid)
) WITHOUT ROWID;
CREATE INDEX evidence_by_event ON evidence (event_uid);

-- Its files, and the paths of its citations.
CREATE TABLE observation_files (
    observation_id INTEGER NOT NULL REFERENCES observations ON DELETE CASCADE,
    path TEXT NOT NULL,
    PRIMARY KEY (observation_id, path)
) WITHOUT ROWID;
CREATE INDEX observation_files_by_path ON observation_files (path);

CREATE TABLE signatures (
    observation_id INTEGER NOT NULL REFERENCES observations ON DELETE CASCADE,
    signature TEXT NOT NULL,
    PRIMARY KEY (observation_id, signature)
) WITHOUT ROWID;
CREATE INDEX signatures_by_text ON signatures (signature);

-- What changed, in order and without any text, for whoever follows the store: sync, the viewer, consolidation.
CREATE TABLE changes (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,           -- 'observation', 'session' or 'forgotten'
    subject INTEGER NOT NULL,     -- the observation's id or the session's row
    project_id INTEGER NOT NULL,
    key TEXT NOT NULL,            -- the revision's uid, the session's id or the forgotten observation's uid
    at REAL NOT NULL
);

-- What was forgotten, so that it cannot come back.
CREATE TABLE tombstones (
    kind TEXT NOT NULL,  -- 'observation' or 'event' (by uid), 'session' (by the agent's id) or 'project' (by uid)
    key TEXT NOT NULL,
    at REAL NOT NULL,    -- a session or project is forgotten up to this time
    PRIMARY KEY (kind, key)
) WITHOUT ROWID;

-- The folder each session began in, which takes in whatever it does outside any repository.
CREATE TABLE beginnings (
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    folder TEXT NOT NULL,
    PRIMARY KEY (agent, session)
) WITHOUT ROWID;
