-- Running totals, so that no page has to count the store. Triggers keep them, however a row comes or goes.

-- The observations that are recalled by default: open, and not held for review.
CREATE TABLE tallies (
    project_id INTEGER NOT NULL,
    type TEXT NOT NULL,
    agent TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (project_id, type, agent)
) WITHOUT ROWID;
INSERT INTO tallies
    SELECT project_id, type, agent, count(*) FROM observations WHERE ending IS NULL AND NOT held GROUP BY 1, 2, 3;

CREATE TRIGGER tallies_come AFTER INSERT ON observations WHEN new.ending IS NULL AND NOT new.held BEGIN
    INSERT INTO tallies VALUES (new.project_id, new.type, new.agent, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER tallies_go AFTER DELETE ON observations WHEN old.ending IS NULL AND NOT old.held BEGIN
    UPDATE tallies SET count = count - 1 WHERE (project_id, type, agent) = (old.project_id, old.type, old.agent);
END;
CREATE TRIGGER tallies_move AFTER UPDATE OF project_id, type, agent, ending, held ON observations BEGIN
    UPDATE tallies SET count = count - 1
    WHERE (project_id, type, agent) = (old.project_id, old.type, old.agent) AND old.ending IS NULL AND NOT old.held;
    INSERT INTO tallies SELECT new.project_id, new.type, new.agent, 1 WHERE new.ending IS NULL AND NOT new.held
    ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER tallies_end AFTER UPDATE ON tallies WHEN new.count = 0 BEGIN
    DELETE FROM tallies WHERE (project_id, type, agent) = (new.project_id, new.type, new.agent);
END;

-- The rows of `observation_files` that belong to such a dead end, and how many each file has.
CREATE TABLE dead_end_files (
    observation_id INTEGER NOT NULL,
    path TEXT NOT NULL,
    project_id INTEGER NOT NULL,
    valid_from REAL NOT NULL,
    PRIMARY KEY (observation_id, path)
) WITHOUT ROWID;
CREATE INDEX dead_end_files_by_path ON dead_end_files (project_id, path, valid_from);
CREATE VIEW files_of_dead_ends AS
    SELECT f.observation_id, f.path, o.project_id, o.valid_from
    FROM observation_files f JOIN observations o ON o.id = f.observation_id
    WHERE o.type = 'dead-end' AND o.ending IS NULL AND NOT o.held;

CREATE TABLE dead_end_tallies (
    project_id INTEGER NOT NULL,
    path TEXT NOT NULL,
    count INTEGER NOT NULL,
    PRIMARY KEY (project_id, path)
) WITHOUT ROWID;
CREATE INDEX dead_end_tallies_by_count ON dead_end_tallies (count DESC);
CREATE INDEX dead_end_tallies_by_project ON dead_end_tallies (project_id, count DESC);

CREATE TRIGGER dead_end_files_come AFTER INSERT ON observation_files BEGIN
    INSERT INTO dead_end_files
    SELECT * FROM files_of_dead_ends WHERE observation_id = new.observation_id AND path = new.path;
END;
CREATE TRIGGER dead_end_files_go AFTER DELETE ON observation_files BEGIN
    DELETE FROM dead_end_files WHERE observation_id = old.observation_id AND path = old.path;
END;
CREATE TRIGGER dead_end_files_move AFTER UPDATE OF project_id, type, valid_from, ending, held ON observations
WHEN 'dead-end' IN (old.type, new.type) BEGIN
    DELETE FROM dead_end_files WHERE observation_id = old.id;
    INSERT INTO dead_end_files SELECT * FROM files_of_dead_ends WHERE observation_id = new.id;
END;
CREATE TRIGGER dead_end_tallies_come AFTER INSERT ON dead_end_files BEGIN
    INSERT INTO dead_end_tallies VALUES (new.project_id, new.path, 1) ON CONFLICT DO UPDATE SET count = count + 1;
END;
CREATE TRIGGER dead_end_tallies_go AFTER DELETE ON dead_end_files BEGIN
    UPDATE dead_end_tallies SET count = count - 1 WHERE project_id = old.project_id AND path = old.path;
    DELETE FROM dead_end_tallies WHERE project_id = old.project_id AND path = old.path AND count = 0;
END;
INSERT INTO dead_end_files SELECT * FROM files_of_dead_ends;

CREATE INDEX observations_by_agent ON observations (agent, project_id, valid_from);
CREATE INDEX observations_closed ON observations (ending, valid_from) WHERE ending IS NOT NULL;
CREATE INDEX sessions_by_agent ON sessions (agent, last_at);
-- A search within one type lists that type's open observations, here without reading their rows.
CREATE INDEX observations_open ON observations (type, project_id, valid_from) WHERE ending IS NULL AND NOT held;
