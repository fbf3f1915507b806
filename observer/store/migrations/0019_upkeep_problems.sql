-- The daemon keeps a failed consolidation in memory, like any other stage's, so nothing would clear these.
DELETE FROM problems WHERE key LIKE 'upkeep:%';
