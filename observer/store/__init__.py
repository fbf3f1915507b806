"""The SQLite database, which is the only truth: its migrations, and all SQL."""
