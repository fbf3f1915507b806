-- Questions about lessons. They hold no text: what is shown is worded from the lessons when it is read.
CREATE TABLE review (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,
    subject INTEGER NOT NULL REFERENCES observations ON DELETE CASCADE,
    other INTEGER REFERENCES observations ON DELETE CASCADE,  -- of a pair, the one that became true later
    revision TEXT NOT NULL,  -- the revision that it is about, if it is about one
    state TEXT NOT NULL,     -- 'unlikely' (only for the model), 'open', 'accepted' or 'rejected'
    judged INTEGER NOT NULL DEFAULT 0,  -- the model has seen it
    filed_at REAL NOT NULL
);
CREATE UNIQUE INDEX review_once ON review (subject, kind, coalesce(other, 0), revision);
CREATE INDEX review_by_other ON review (other) WHERE other IS NOT NULL;
CREATE INDEX review_by_state ON review (state, judged);

CREATE TABLE runs (
    id INTEGER PRIMARY KEY AUTOINCREMENT,
    started_at REAL NOT NULL,
    ended_at REAL,
    outcome TEXT NOT NULL,
    counts TEXT NOT NULL DEFAULT '{}',
    undone_at REAL
);

-- The undo log of consolidation. It names revisions, so it holds no text either.
CREATE TABLE run_edits (
    id INTEGER PRIMARY KEY,
    run_id INTEGER NOT NULL REFERENCES runs ON DELETE CASCADE,
    observation_id INTEGER NOT NULL REFERENCES observations ON DELETE CASCADE,
    before TEXT NOT NULL,
    after TEXT NOT NULL
);
CREATE INDEX run_edits_by_run ON run_edits (run_id);
CREATE INDEX run_edits_by_observation ON run_edits (observation_id);

CREATE TABLE digests (
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    week TEXT NOT NULL,     -- the date of its Monday
    lessons TEXT NOT NULL,  -- the ids of that week's open observations
    summary TEXT,           -- the model's paragraph about them; NULL until it was asked
    PRIMARY KEY (project_id, week)
) WITHOUT ROWID;

CREATE INDEX observations_by_successor ON observations (successor) WHERE successor IS NOT NULL;
CREATE INDEX observations_held ON observations (project_id) WHERE held;
