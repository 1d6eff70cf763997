"""The parts of `kernels.py`."""
