"""The results database, on SQLite or PostgreSQL. One coordinator writes each study; anyone may read."""
