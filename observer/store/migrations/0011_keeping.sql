-- Which repository a project had at a path, so that another one there is not taken for it.
CREATE TABLE sightings (
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,
    path TEXT NOT NULL,
    sighting TEXT NOT NULL,
    PRIMARY KEY (path, project_id)
) WITHOUT ROWID;
INSERT INTO sightings
    SELECT p.id, p.path, json_object('path', p.path, 'remote', p.remote)
    FROM projects p JOIN aliases a ON a.path = p.path AND a.project_id = p.id
    WHERE a.kind = 'repository' AND p.remote != '';

-- What a project had before it was linked to another, so that this can be undone.
CREATE TABLE links (
    path TEXT PRIMARY KEY,
    project_id INTEGER NOT NULL REFERENCES projects ON DELETE CASCADE,  -- the one that it is part of now
    share TEXT NOT NULL
) WITHOUT ROWID;

-- A turn that touched something excluded stays out from its prompt until the next, while that entry is listed.
CREATE TABLE barred_turns (
    agent TEXT NOT NULL,
    session TEXT NOT NULL,
    since REAL NOT NULL,
    entry TEXT NOT NULL,
    touched_at REAL NOT NULL,  -- after the key's columns, or SQLite 3.40's integrity check takes it for NULL
    PRIMARY KEY (agent, session, since, entry)
) WITHOUT ROWID;

-- A session that touched something local only keeps its project on this machine, while that entry is listed.
CREATE TABLE held_back (
    session_row INTEGER NOT NULL REFERENCES sessions ON DELETE CASCADE,
    entry TEXT NOT NULL,
    PRIMARY KEY (session_row, entry)
) WITHOUT ROWID;
