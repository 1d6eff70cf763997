"""The ways in which sound reaches a voice session and leaves it."""
