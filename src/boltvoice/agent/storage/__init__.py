"""Named conversations on disk, in SQLite."""
