"""Asking llama.cpp for logits in the tests' own process, which is quick for a miniature."""

import numpy as np
import pytest

from boltvoice.errors import EngineError
from boltvoice.training.calibration.llama_api import Library, LlamaModel


def library():
    try:
        return Library()
    except EngineError:
        pytest.skip("this system's xllamacpp does not export llama.cpp's API")


def logits_in_llama_cpp(model, tokens):
    reader = LlamaModel(library(), model, context=len(tokens), threads=1)
    return np.array([row.copy() for row in reader.read(tokens)])
