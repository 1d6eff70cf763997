from dataclasses import replace

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from boltvoice.errors import InputError
from boltvoice.models import shapes
from boltvoice.models.memory.estimate import Setup, estimate
from boltvoice.models.memory.footprint import footprint
from boltvoice.models.memory.machine import Gpu, Machine
from boltvoice.models.memory.plan import Wishes, longest_context, make_plan
from boltvoice.models.memory.tuning import Tuning

KIB, MIB, GIB, GB = 2**10, 2**20, 2**30, 10**9
VOCABULARY = {"vocabulary": 262_144, "merges": 514_906}
KEYS, TENSORS = shapes.model_metadata(shapes.BOLT), shapes.model_tensors(shapes.BOLT)
BOLT = replace(footprint("bolt", KEYS, TENSORS), **VOCABULARY)
DRAFTER = replace(
    footprint(
        "drafter", shapes.drafter_metadata(shapes.BOLT_DRAFTER), shapes.drafter_tensors(shapes.BOLT_DRAFTER)
    ),
    **VOCABULARY,
)
VOICE = Wishes(whisper="base", drafter=DRAFTER)
ALL_LAYERS = 43
LINUX = Machine(16 * GIB, 12 * GIB, can_shed=True)


def card(gigabytes):
    return replace(LINUX, gpu=Gpu("card", gigabytes * GB))


def test_bolt_splits_into_tables_and_working_weights():
    assert (BOLT.tables, BOLT.working) == (3_707_764_736, 2_456_852_648)


@pytest.mark.parametrize("context", [4096, 65_536])
def test_cache_follows_sliding_and_shared_layers(context):
    usage = estimate(BOLT, Setup(context=context), LINUX)
    assert usage.cache.ram == 16 * KIB * context + 20 * MIB
    assert usage.rewinds.ram == 40 * KIB * context - 20 * MIB


def test_each_slot_has_a_cache_of_its_own():
    one, three = (estimate(BOLT, Setup(context=4096, slots=slots), LINUX) for slots in (1, 3))
    assert three.cache.ram == 3 * one.cache.ram


@pytest.mark.parametrize(
    ("kind", "context", "published"),
    [
        ("nvidia", 3050, 3.5 * GB),  # RTX 5070
        ("nvidia", 32_050, 4.3 * GB),
        ("integrated", 3050, 3.1 * GB),  # RTX Spark
        ("integrated", 32_050, 4.2 * GB),
        ("nvidia", 65_536, 4863 * MIB),  # RTX 5090
    ],
)
def test_vram_is_within_15_percent_of_what_is_published(kind, context, published):
    machine = Machine(64 * GIB, 60 * GIB, Gpu("RTX", 12 * GB, kind))
    assert make_plan(BOLT, machine, Wishes(context)).vram == pytest.approx(published, rel=0.15)


def test_no_gpu_and_room_to_spare_gets_every_fast_setting_and_no_drafter():
    chosen = make_plan(BOLT, LINUX, VOICE)
    assert (chosen.setup.context, chosen.setup.whole_cache, chosen.setup.cache_type) == (8192, True, "f16")
    assert (chosen.setup.loading, chosen.vram, chosen.drafts) == ("copied", 0, False)


def test_kernels_use_the_file_in_place_and_only_on_the_cpu():
    setup = make_plan(BOLT, replace(LINUX, kernels="avx2"), VOICE).setup
    assert (setup.kernels, setup.loading, setup.flash_attention) == ("avx2", "mapped", True)
    assert make_plan(BOLT, replace(LINUX, kernels="avx2", free=4 * GIB), VOICE).fits
    assert make_plan(BOLT, replace(card(4), kernels="avx2"), VOICE).setup.kernels is None
    assert make_plan(replace(BOLT, experts=8), replace(LINUX, kernels="avx2"), VOICE).setup.kernels is None


def test_whole_voice_agent_fits_in_4_gib():
    chosen = make_plan(BOLT, replace(LINUX, free=4 * GIB), replace(VOICE, context=4096))
    assert (chosen.fits, chosen.setup.loading, chosen.setup.whole_cache) == (True, "mapped", True)


def test_4_gb_card_holds_the_model_alone_and_most_of_it_beside_whisper():
    assert make_plan(BOLT, card(4), Wishes()).setup.gpu_layers == ALL_LAYERS
    chosen = make_plan(BOLT, card(4), VOICE)
    assert chosen.fits
    assert 30 < chosen.setup.gpu_layers < ALL_LAYERS
    assert not chosen.drafts


@pytest.mark.parametrize(("gigabytes", "drafts"), [(5, False), (6, True), (8, True), (12, True)])
def test_larger_cards_hold_everything_and_the_drafter_if_there_is_room(gigabytes, drafts):
    chosen = make_plan(BOLT, card(gigabytes), VOICE)
    assert (chosen.setup.gpu_layers, chosen.setup.context, chosen.drafts) == (ALL_LAYERS, 8192, drafts)
    assert chosen.vram < gigabytes * GB


@pytest.mark.parametrize(("kind", "loading"), [("apple", "mapped"), ("jetson", "copied")])
def test_8_gb_of_shared_memory_is_counted_once_for_both(kind, loading):
    chosen = make_plan(BOLT, Machine(8 * GIB, 6 * GB, Gpu(kind, int(5.7 * GB), kind), arm=True), VOICE)
    assert (chosen.fits, chosen.setup.gpu_layers, chosen.setup.loading) == (True, ALL_LAYERS, loading)
    assert chosen.vram < chosen.ram == chosen.usage.total.both < 6 * GB
    assert not chosen.drafts


def test_measurement_overrules_what_is_published_about_the_drafter():
    assert make_plan(BOLT, LINUX, replace(VOICE, tuning=Tuning(drafter_speedup=1.4))).drafts
    assert not make_plan(BOLT, card(12), replace(VOICE, tuning=Tuning(drafter_speedup=0.9))).drafts


def test_tuned_settings_are_used_and_give_way_to_a_budget():
    wishes = replace(VOICE, tuning=Tuning(batch=2048, flash_attention=False))
    roomy, tight = (make_plan(BOLT, replace(LINUX, free=free), wishes).setup for free in (12 * GIB, 4 * GIB))
    assert (roomy.batch, roomy.flash_attention, tight.batch, tight.flash_attention) == (
        2048,
        False,
        128,
        True,
    )


def test_context_that_was_asked_for_is_never_shortened():
    machine = replace(LINUX, free=4 * GIB)
    chosen = make_plan(BOLT, machine, replace(VOICE, context=65_536))
    assert (chosen.fits, chosen.setup.context) == (False, 65_536)
    assert make_plan(BOLT, machine, replace(VOICE, context=longest_context(BOLT, machine, VOICE))).fits


def test_plan_does_not_wander_with_the_free_memory():
    assert len({make_plan(BOLT, replace(LINUX, free=free * GIB), VOICE).setup for free in range(6, 16)}) == 1


@settings(max_examples=30)
@given(st.integers(0, 6000), st.integers(0, 6000))
def test_plan_keeps_its_budgets_or_names_one_that_works(ram_mib, vram_mib):
    ram, vram = ram_mib * MIB, vram_mib * MIB
    machine = Machine(16 * GIB, ram, Gpu("card", vram))
    chosen = make_plan(BOLT, machine, VOICE)
    if chosen.fits:
        assert chosen.ram <= ram
        assert chosen.vram <= vram or chosen.setup.gpu_layers == 0
    else:
        assert make_plan(BOLT, replace(machine, free=chosen.ram_needed), VOICE).fits


@pytest.mark.parametrize(
    ("key", "value"),
    [("block_count", 4_000_000_000), ("block_count", 0), ("block_count", "many"), ("embedding_length", 1.5)],
)
def test_absurd_shapes_are_refused(key, value):
    with pytest.raises(InputError, match="damaged"):
        footprint("odd.gguf", KEYS | {f"gemma4.{key}": value}, TENSORS)
