import pytest

from boltvoice.models.conversion.convert import folder_source, write_unquantized
from boltvoice.models.gguf.quantize import Type
from tests.miniature import write_miniature_gemma
from tests.training.calibration.reading import library


@pytest.fixture(scope="session")
def wide_gemma(tmp_path_factory):
    """The miniature with rows that hold a block of K-quants."""
    library()
    return write_miniature_gemma(tmp_path_factory.mktemp("wide") / "gemma", width=256, per_layer_width=128)


@pytest.fixture(scope="session")
def wide_gguf(wide_gemma):
    path = wide_gemma.with_suffix(".gguf")
    write_unquantized(folder_source(wide_gemma), path, Type.F32)
    return path
