"""Audio, speech detection, recognition, speakable text and synthesis."""
