-- What was forgotten in one project only. It goes by path, which unlike a project's uid outlasts linking and means
-- the same to another database. A session in `tombstones` is kept out of every project.
CREATE TABLE local_tombstones (
    session TEXT NOT NULL,  -- the agent's id; empty for the whole project
    path TEXT NOT NULL,
    at REAL NOT NULL,       -- it is forgotten up to this time
    PRIMARY KEY (session, path)
) WITHOUT ROWID;
