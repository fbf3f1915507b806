-- What each row or section of another tool's memory became. It holds no text, so it can outlive a forgotten lesson.
CREATE TABLE imported (
    key TEXT PRIMARY KEY,      -- a digest of where it stands in its source
    uid TEXT NOT NULL,         -- the observation
    fingerprint TEXT NOT NULL, -- a digest of what it said when it was last read
    session TEXT NOT NULL
) WITHOUT ROWID;
CREATE INDEX imported_by_session ON imported (session);

-- The files of `.observer/lessons` in each checkout, as they were last read.
CREATE TABLE lesson_files (
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    worktree TEXT NOT NULL,
    name TEXT NOT NULL,   -- a digest of the file's name, which repeats the lesson's title
    stamp TEXT NOT NULL,  -- its inode, size and times; empty to have it read again
    uid TEXT NOT NULL,    -- the observation that stands for it; empty if the file is malformed
    PRIMARY KEY (project_id, worktree, name)
) WITHOUT ROWID;

CREATE INDEX observations_by_origin ON observations (origin, project_id) WHERE origin != '';
