"""Our CPU kernels for llama.cpp: their C++ source, how they are built, and which one a CPU gets."""
