-- Words of other languages are indexed by their stems. store/reindex.py does the work, and takes the request back.
INSERT OR REPLACE INTO meta VALUES ('reindex', 'true');
