"""Messages, events and dialects. Nothing here does I/O."""
