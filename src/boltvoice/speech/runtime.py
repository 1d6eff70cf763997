"""Sets up ONNX Runtime to share a few cores and little memory with the language model."""

from pathlib import Path
from typing import Any

from boltvoice.models.memory.machine import physical_cores


def default_threads() -> int:
    """Return the physical cores that this process may use, up to four: these models gain little from more."""
    return min(physical_cores(), 4)


def onnx_session(model: Path, threads: int) -> Any:
    import onnxruntime

    onnxruntime.disable_telemetry_events()
    onnxruntime.set_seed(0)  # A voice varies its delivery at random. With a seed, a run can be repeated.
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = threads
    options.inter_op_num_threads = 1
    # Threads that spin between jobs would take the time that llama.cpp needs.
    options.add_session_config_entry("session.intra_op.allow_spinning", "0")
    options.enable_cpu_mem_arena = False  # An arena would keep for good what the longest sentence needed.
    options.enable_mem_pattern = False
    options.log_severity_level = 4
    return onnxruntime.InferenceSession(str(model), options, providers=["CPUExecutionProvider"])
