"""The parts of `voice_latency.py`."""
