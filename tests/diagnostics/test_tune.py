import shutil
from pathlib import Path

from boltvoice.diagnostics import tune as tuning
from boltvoice.diagnostics.fit import fit
from boltvoice.engine.options import ServerOptions
from boltvoice.engine.planning import Demands, planner_here, prepare
from boltvoice.models.memory.tuning import Tuning, store_tuning
from boltvoice.models.twin import write_drafter

START = ServerOptions(Path("model.gguf"), threads=64, context=4096)


async def test_clear_gains_are_kept_and_noise_is_not():
    async def speeds(options):
        if not options.flash_attention:
            return None
        factor = 1.5 if options.threads == 48 else 1
        factor *= (1.02 if options.cache_type == "q8_0" else 1) * (0.5 if options.drafter else 1)
        return 100 * factor, 10 * factor

    tuned = await tuning.search(START, Path("drafter.gguf"), speeds)
    assert tuned.tuning == Tuning(threads=48, drafter_speedup=0.5)
    assert round(tuned.speedup, 6) == 1.5


async def test_every_change_runs_in_llama_cpp_and_the_result_decides_later_plans(
    quick_twin, tmp_path, empty_home
):
    twin = str(shutil.copy(quick_twin, tmp_path / "twin.gguf"))
    drafter = write_drafter(Path(twin), small=True)
    planner = planner_here(Demands(vram=0))
    launch = prepare(twin, planner)
    tuned, path = await tuning.tune(launch, planner)
    tried = {attempt.change for attempt in tuned.attempts}
    assert tried >= {"batch: 512", "flash attention: off", "cache: q8_0", "the drafter"}
    assert path.is_relative_to(empty_home)
    assert (prepare(twin, planner).options.drafter is not None) == (tuned.tuning.drafter_speedup > 1)

    store_tuning(planner.identity(launch.build), Tuning(threads=1, drafter_speedup=0.5))
    assert fit(twin, Demands(vram=0)).drafter.startswith("off: measured at 0.50")
    store_tuning(planner.identity(launch.build), Tuning(threads=1, drafter_speedup=2))
    options = prepare(twin, planner).options
    assert (options.threads, options.drafter) == (1, drafter)
