-- A dump knows nothing of the revocations that came after it, so a token serves only in the row that was confirmed.
-- A row is known by its table and by the transaction that wrote it, and a dump keeps neither.
-- Point-in-time recovery keeps both, but begins another timeline.
ALTER TABLE tokens ADD COLUMN confirmed_as text;

-- This database may itself be an older dump. A token that was never restored shares its transaction with its line in
-- the audit log, and not with the hub's own row.
UPDATE tokens t
SET confirmed_as = concat_ws(':', left(pg_walfile_name(pg_current_wal_lsn()), 8), t.tableoid, xid(pg_current_xact_id()))
FROM audit a, hub h
WHERE a.action = 'token' AND a.detail = t.id || ' for ' || t.person AND a.xmin = t.xmin AND NOT h.xmin = t.xmin;
