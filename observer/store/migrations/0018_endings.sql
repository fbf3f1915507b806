-- End dates that have yet to be acted on, however the revision came: by a note, an import or the hub.
CREATE TABLE endings (
    observation_id INTEGER NOT NULL REFERENCES observations ON DELETE CASCADE,
    at REAL NOT NULL,
    PRIMARY KEY (observation_id, at)
) WITHOUT ROWID;

CREATE TRIGGER endings_come AFTER INSERT ON revisions
WHEN instr(new.state, '"until"') AND json_extract(new.state, '$.until') AND json_extract(new.state, '$.closure') IS NULL
BEGIN INSERT OR IGNORE INTO endings VALUES (new.observation_id, json_extract(new.state, '$.until')); END;
