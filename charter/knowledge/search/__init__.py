"""The search index: a disposable SQLite file that only recall opens, updating it on each use."""
