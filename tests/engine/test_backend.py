"""The probe of llama.cpp, with stand-ins for the wheels that cannot run here."""

import logging
import os
import sys

import pytest

from boltvoice.engine import backend
from boltvoice.engine.planning import Demands, Planner, prepare
from boltvoice.errors import EngineError
from boltvoice.models.memory.machine import Machine
from tests.models.conftest import hub  # noqa: F401

NEEDS_CUDA = """
import os
if "cuda_runtime" not in os.environ.get("LD_LIBRARY_PATH", ""):
    raise ImportError("libcudart.so.12: cannot open shared object file: No such file or directory")
raise ImportError("libcuda.so.1: cannot open shared object file: No such file or directory")
"""


@pytest.fixture
def wheel(tmp_path, monkeypatch):
    """The source of the `xllamacpp` that the probe will import."""
    monkeypatch.setenv("PYTHONPATH", str(tmp_path))
    monkeypatch.setenv("LD_LIBRARY_PATH", os.environ.get("LD_LIBRARY_PATH", ""))
    monkeypatch.setattr(backend, "wheel_backend", backend.wheel_backend.__wrapped__)
    monkeypatch.setattr(sys, "path", [path for path in sys.path if "site-packages" not in path])
    return tmp_path / "xllamacpp.py"


def test_missing_cuda_libraries_are_named_before_any_download(hub, wheel):  # noqa: F811
    wheel.write_text(NEEDS_CUDA, encoding="utf-8")
    with pytest.raises(EngineError, match="pip install nvidia-cuda-runtime-cu12 nvidia-cublas-cu12"):
        prepare(None, Planner(Machine(2**36, 2**36), Demands()))
    assert hub.requests == []


def test_the_libraries_that_pip_installed_are_put_on_the_path(wheel, tmp_path):
    wheel.write_text(NEEDS_CUDA, encoding="utf-8")
    (tmp_path / "nvidia/cuda_runtime/lib").mkdir(parents=True)
    sys.path.append(str(tmp_path))
    assert "NVIDIA's driver" in backend.wheel_backend().failure


def test_a_slow_probe_is_explained_and_one_that_hangs_is_an_error(wheel, monkeypatch, caplog):
    caplog.set_level(logging.INFO)
    wheel.write_text("import time; time.sleep(60)", encoding="utf-8")
    monkeypatch.setattr(backend, "_QUIET_SECONDS", 0)
    monkeypatch.setattr(backend, "_SECONDS", 0.5)
    with pytest.raises(EngineError, match="no answer"):
        backend.require_wheel()
    assert "Waiting for llama.cpp" in caplog.text
