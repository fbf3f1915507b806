-- What the first rules wrote, and nobody has vouched for since. It is kept and found, but not told unasked.
CREATE TABLE unconfirmed (observation_id INTEGER PRIMARY KEY REFERENCES observations ON DELETE CASCADE);
INSERT INTO unconfirmed
SELECT id FROM observations WHERE source = 'rules' AND NOT pinned
AND id NOT IN (SELECT observation_id FROM revisions WHERE source = 'user');

CREATE TRIGGER confirmed_by_rewording AFTER UPDATE OF source ON observations WHEN new.source != 'rules'
BEGIN DELETE FROM unconfirmed WHERE observation_id = new.id; END;

CREATE TRIGGER confirmed_by_user AFTER INSERT ON revisions WHEN new.source = 'user'
BEGIN DELETE FROM unconfirmed WHERE observation_id = new.observation_id; END;

-- Today's rules read those sessions again, to confirm what they can.
UPDATE threads SET fresh = 1, closes_at = coalesce(closes_at, 0) WHERE session_row IN (
    SELECT s.row FROM observations o JOIN sessions s ON s.id = o.session AND s.project_id = o.project_id
    WHERE o.id IN unconfirmed
);

ALTER TABLE episodes DROP COLUMN note;
