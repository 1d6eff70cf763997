"""Converting a Hugging Face checkpoint or a GGUF to a quantized GGUF, without torch."""
