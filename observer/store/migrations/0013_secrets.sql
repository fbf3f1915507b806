-- The secrets that were recognised in each session, so that they are also removed where nothing marks them as secrets.
CREATE TABLE secret_fingerprints (
    session TEXT NOT NULL,      -- the agent's id, since a session may have a record in several projects
    fingerprint TEXT NOT NULL,  -- see capture/fingerprints.py
    PRIMARY KEY (session, fingerprint)
) WITHOUT ROWID;

CREATE TRIGGER fingerprints_dropped AFTER DELETE ON sessions BEGIN
    DELETE FROM secret_fingerprints WHERE session = old.id AND NOT EXISTS (SELECT 1 FROM sessions WHERE id = old.id);
END;
