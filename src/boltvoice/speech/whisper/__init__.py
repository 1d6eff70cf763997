"""Speech recognition with Whisper: on ONNX Runtime for a CPU, and on CTranslate2 for a GPU."""
