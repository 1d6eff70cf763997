"""Named conversations over HTTP, for games and robots."""
