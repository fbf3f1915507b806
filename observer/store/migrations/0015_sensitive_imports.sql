-- The first release imported claude-mem's `sensitive` rows as ordinary lessons, with that type as a cue.
-- They are held for review from now on: no agent, teammate or repository gets them unless the user accepts them.

CREATE TEMP TABLE sensitive AS
SELECT DISTINCT o.id, o.session FROM observations o JOIN revisions r ON r.observation_id = o.id
WHERE o.origin = 'claude-mem'
  AND CASE WHEN json_valid(r.state) THEN json_extract(r.state, '$.cues[#-1]') = 'sensitive' END;

UPDATE revisions SET state = json_set(state, '$.held', json('true'))
WHERE observation_id IN (SELECT id FROM sensitive) AND json_valid(state);
UPDATE observations SET held = 1 WHERE id IN (SELECT id FROM sensitive);

-- In the index, they move among the subjects that are not recalled by default.
UPDATE observation_terms SET rowid = rowid + (1 << 60) WHERE rowid IN (
    SELECT place FROM vectors WHERE kind = 'observation' AND open AND subject IN (SELECT id FROM sensitive)
);
INSERT OR REPLACE INTO vectors SELECT NULL, kind, subject, project_id, 0, digest, data FROM vectors
WHERE kind = 'observation' AND open AND subject IN (SELECT id FROM sensitive);

-- claude-mem's summaries of those sessions tell the same. It still has them.
CREATE TEMP TABLE retold AS
SELECT row FROM sessions WHERE id IN (SELECT session FROM sensitive) AND row NOT IN (SELECT session_row FROM threads);
DELETE FROM passages WHERE session_row IN (SELECT row FROM retold);
UPDATE sessions SET summary = '{}' WHERE row IN (SELECT row FROM retold);

DROP TABLE sensitive;
DROP TABLE retold;
