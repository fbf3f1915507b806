-- Whether the user trusts what others commit to a repository. No row: they have not said, and it waits.
CREATE TABLE trust (
    project_id INTEGER PRIMARY KEY REFERENCES projects ON DELETE CASCADE,
    trusted INTEGER NOT NULL
);
INSERT INTO trust
SELECT id, 1 FROM projects WHERE id IN (SELECT project_id FROM observations WHERE origin = 'repository');
