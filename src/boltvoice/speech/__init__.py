"""Audio, VAD, echo cancellation, speech recognition (ASR), text normalization and synthesis (TTS)."""
