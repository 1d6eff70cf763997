"""The text front end of speech synthesis: markup removal, normalization and chunking."""
