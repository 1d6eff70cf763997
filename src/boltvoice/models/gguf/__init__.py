"""The GGUF format: its header, its tensor types, and writing it."""
