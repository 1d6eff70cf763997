"""Calibrated quantization. All of it runs in llama.cpp, and none of it imports torch."""
