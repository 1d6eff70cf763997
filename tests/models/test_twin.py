import numpy as np
import pytest
from gguf import quants

from boltvoice.errors import InputError
from boltvoice.models.files import DiskFullError
from boltvoice.models.gguf.quantize import Type
from boltvoice.models.shapes import BOLT, model_tensors
from boltvoice.models.tokenizer import Tokenizer
from boltvoice.models.twin import _random_blocks, write_twin
from tests.models.local_hub import files_under


def test_the_tensors_add_up_to_nvidias_file():
    sizes = [tensor.size for tensor in model_tensors(BOLT)]
    assert (len(sizes), sum(sizes[:2]), sum(sizes[2:])) == (720, 3_707_764_736, 2_456_852_648)


@pytest.mark.parametrize("kind", [Type.Q4_K, Type.Q6_K, Type.Q8_0, Type.BF16])
def test_random_blocks_hold_weights_of_the_asked_scale(kind):
    weights = quants.dequantize(_random_blocks(kind, 5000, 0.02, np.random.default_rng(0)), kind)
    assert weights.std() == pytest.approx(0.02, rel=0.05)
    assert abs(weights.mean()) < 0.001


def test_the_made_up_vocabulary_has_bolts_control_tokens_at_bolts_ids(synthetic_twin, small_twin):
    made_up, real = Tokenizer.from_gguf(synthetic_twin), Tokenizer.from_gguf(small_twin)
    assert sorted(map(made_up.token_id, made_up.control_tokens)) == [
        *range(5),
        *range(46, 53),
        98,
        100,
        101,
        105,
        106,
    ]
    assert all(made_up.token_id(token) == real.token_id(token) for token in made_up.control_tokens)


def test_it_replaces_a_twin_but_no_other_file(synthetic_twin, tmp_path):
    out = tmp_path / "out.gguf"
    for _ in range(2):
        write_twin(out, small=True)
    assert out.read_bytes() == synthetic_twin.read_bytes()
    out.write_bytes(b"a month of training")
    with pytest.raises(InputError, match="not a twin"):
        write_twin(out, small=True)
    assert out.read_bytes() == b"a month of training"


def test_too_little_disk_writes_nothing(tmp_path, free_disk):
    free_disk(10**9)
    with pytest.raises(DiskFullError, match=r"needs 6\.2 GB"):
        write_twin(tmp_path / "twin.gguf")
    assert files_under(tmp_path) == []
