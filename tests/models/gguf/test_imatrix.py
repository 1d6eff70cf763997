import struct

import numpy as np
import pytest

from boltvoice.errors import InputError
from boltvoice.models.gguf.header import Tensor
from boltvoice.models.gguf.imatrix import Inputs, importance, read_imatrix, write_imatrix
from boltvoice.models.gguf.quantize import Type
from tests.fuzzing import fuzz

NAME = "blk.0.ffn_up.weight"
TENSORS = [Tensor(NAME, (4, 2), Type.F32)]
SQUARES = np.array([0, 2, 4, 6], "<f4")
OLD_FORM = struct.pack(f"<II{len(NAME)}sII", 1, len(NAME), NAME.encode(), 2, 4) + SQUARES.tobytes()


@pytest.fixture(params=["gguf", "dat"])
def saved(request, tmp_path):
    path = tmp_path / "matrix"
    write_imatrix(path, {NAME: Inputs(SQUARES, 2)}) if request.param == "gguf" else path.write_bytes(OLD_FORM)
    return path


def test_importance_is_the_mean_square_of_each_column(saved):
    assert importance(read_imatrix(saved), TENSORS, "it")[NAME].tolist() == [0, 1, 2, 3]


@pytest.mark.parametrize(
    "matrix",
    [{NAME: Inputs(np.ones(5), 1)}, {"other": Inputs(SQUARES, 1)}, {NAME: Inputs(SQUARES * np.nan, 1)}],
)
def test_a_matrix_that_does_not_suit_the_model_is_refused(matrix):
    with pytest.raises(InputError):
        importance(matrix, TENSORS, "it")


def test_a_damaged_file_is_read_or_refused(saved):
    whole = saved.read_bytes()

    def damage(random):
        data = bytearray(whole)
        data[random.randrange(len(data))] = random.choice([0, 1, 0x7F, 0xFF])
        return data[: random.choice([None, random.randrange(len(data))])]

    def check(data):
        saved.write_bytes(data)
        importance(read_imatrix(saved), TENSORS, "it")

    fuzz(150, damage, check)
