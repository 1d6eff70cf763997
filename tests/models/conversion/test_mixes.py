from collections import Counter
from dataclasses import replace

import pytest

from boltvoice.models import shapes
from boltvoice.models.conversion.mixes import apply_mix, is_working, mix_name, shrink
from boltvoice.models.conversion.sources import is_used
from boltvoice.models.gguf.quantize import Type

NVIDIA = shapes.model_tensors(shapes.BOLT)
USED = [each for each in NVIDIA if is_used(each.name, shapes.model_metadata(shapes.BOLT))]
SIXTEEN_BIT = [replace(each, type=Type.BF16) if each.shape[1:] else each for each in NVIDIA]
TABLES = ("token_embd.weight", "per_layer_token_embd.weight")


def size(tensors):
    return sum(each.size for each in tensors)


def table_types(tensors):
    return [each.type for each in tensors if each.name in TABLES]


def test_q4_k_m_of_bolt_has_the_types_of_nvidias_file():
    assert apply_mix(SIXTEEN_BIT, 42, "Q4_K_M") == NVIDIA


def test_the_shared_layers_lose_their_keys_and_values():
    dropped = Counter(each.name.split(".")[2] for each in set(NVIDIA) - set(USED))
    assert dropped == {"attn_k": 18, "attn_v": 18, "attn_k_norm": 18}
    assert "blk.23.attn_k.weight" in {each.name for each in USED}


@pytest.mark.parametrize(
    ("mix", "types"), [("Q5_K_M", {Type.Q5_K, Type.Q6_K}), ("Q6_K", {Type.Q6_K}), ("Q8_0", {Type.Q8_0})]
)
def test_a_mix_sets_the_working_weights_and_the_tables_take_their_own_type(mix, types):
    tensors = apply_mix(SIXTEEN_BIT, 42, mix, Type.Q4_K)
    assert {each.type for each in tensors if is_working(each)} == types
    assert table_types(tensors) == [Type.Q4_K, Type.Q4_K] and mix_name(tensors, 42, mix) == mix


def test_nothing_is_widened_and_the_name_says_so():
    assert apply_mix(NVIDIA, 42, "Q8_0") == NVIDIA and mix_name(NVIDIA, 42, "Q8_0") == "Q4_K_M"


def test_four_gigabytes_come_from_both_tables_and_hardly_touch_the_working_weights():
    tensors = shrink(USED, size(USED) - 3_984_000_000)
    assert 3_975_000_000 < size(tensors) <= 3_984_000_000
    assert table_types(tensors) == [Type.Q4_K, Type.Q3_K]
    assert {each.type for each in tensors if is_working(each)} <= {Type.Q4_K, Type.Q5_K, Type.Q6_K}


def test_any_possible_size_is_met_and_a_smaller_one_never_widens_a_tensor():
    before = USED
    for target in range(6_200_000_000, 2_500_000_000, -200_000_000):
        tensors = shrink(USED, size(USED) - target)
        assert size(tensors) <= target
        assert all(new.size <= old.size for old, new in zip(before, tensors, strict=True))
        before = tensors


def test_nothing_goes_below_q2_k_and_chosen_tables_are_spared():
    assert {each.type for each in shrink(USED, size(USED))} == {Type.Q2_K, Type.BF16, Type.F32}
    assert table_types(shrink(USED, size(USED), spare_tables=True)) == [Type.Q8_0, Type.Q8_0]
