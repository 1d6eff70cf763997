"""Messages in, events out, behind one protocol."""
