-- Everything here can be rebuilt from `observations` and `passages`.

-- The text is already cut into terms (records/terms.py), so FTS5 only splits it at spaces. The rowid is the subject's
-- `place` (below), so that a project's open subjects are one range of rowids, which FTS5 seeks to.
CREATE VIRTUAL TABLE observation_terms USING fts5 (
    title, body, detail = none, columnsize = 0, tokenize = "ascii tokenchars '_'"
);
CREATE VIRTUAL TABLE passage_terms USING fts5 (
    title, body, detail = none, columnsize = 0, tokenize = "ascii tokenchars '_'"
);

-- The store of vectors, the queue of what is still to embed, and the log that copies in memory follow: every change
-- replaces the subject's row with one that has a higher `seq`.
CREATE TABLE vectors (
    seq INTEGER PRIMARY KEY AUTOINCREMENT,
    kind TEXT NOT NULL,       -- 'observation' or 'passage'
    subject INTEGER NOT NULL,
    project_id INTEGER NOT NULL,
    open INTEGER NOT NULL,    -- whether it is recalled by default
    digest TEXT NOT NULL,     -- of the text, so that a revision with the same wording keeps its vectors
    data BLOB,                -- one or more int8 vectors; NULL until it is embedded; empty once the subject is gone
    place INTEGER AS (((NOT open) << 60) + (project_id << 36) + subject),
    UNIQUE (kind, subject)
);
CREATE INDEX vectors_by_project ON vectors (kind, project_id);
CREATE INDEX vectors_pending ON vectors (kind) WHERE data IS NULL;

-- Triggers, so that nothing lingers however a row goes, a cascade included.
CREATE TRIGGER observation_unindexed AFTER DELETE ON observations BEGIN
    DELETE FROM observation_terms WHERE rowid = (SELECT place FROM vectors WHERE kind = 'observation' AND subject = old.id);
    DELETE FROM vectors WHERE kind = 'observation' AND subject = old.id;
    INSERT INTO vectors VALUES (NULL, 'observation', old.id, old.project_id, 0, '', x'');
END;

CREATE TRIGGER passage_unindexed AFTER DELETE ON passages BEGIN
    DELETE FROM passage_terms WHERE rowid = (SELECT place FROM vectors WHERE kind = 'passage' AND subject = old.id);
    DELETE FROM vectors WHERE kind = 'passage' AND subject = old.id;
    INSERT INTO vectors VALUES (NULL, 'passage', old.id, old.project_id, 0, '', x'');
END;
