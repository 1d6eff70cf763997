"""Our CPU kernels beside the wheel and a native build of the same llama.cpp, interleaved in one run.

    python benchmarks/kernels.py --json OUT [--parts twin small divergence] [--rounds N] [--twin GGUF]

docs/measurements/kernels.md has the method. Run nothing else meanwhile. OUT is written again after each part.
"""

import argparse
import json
import sys
import tempfile
from dataclasses import replace
from pathlib import Path

from decoding.bandwidth import bytes_a_pass, bytes_a_second
from decoding.divergence import divergences
from decoding.llama import Build, Settings
from decoding.native import native_library
from decoding.race import READING, SHORT_ROWS, race

from boltvoice.engine.backend import cpu_kernels, wheel_backend
from boltvoice.engine.planning import Demands, Planner, planner_here, prepare
from boltvoice.models.gguf.header import read_header
from boltvoice.models.memory.machine import physical_cores
from boltvoice.models.twin import write_twin

PARTS = ("twin", "small", "divergence")
DEPTHS = {512: (*SHORT_ROWS, READING), 3072: SHORT_ROWS}
MANUAL = Path(__file__).parent.parent / "docs" / "run"
PASSAGES = 8


def as_planned(model):
    """The model's build, and how boltvoice runs it here: with the kernels, and as it does without them."""
    planner = planner_here(Demands(vram=0, drafter="off"))
    launch = prepare(model, planner)
    without = Planner(replace(planner.machine, kernels=None), planner.demands).plan(launch.build).setup
    return launch.build, [
        (
            name,
            Build(repack=setup.loading == "copied", kernels=setup.kernels),
            Settings(setup.flash_attention, setup.batch, setup.whole_cache),
        )
        for name, setup in (("ours", launch.plan.setup), ("wheel", without))
    ]


def measure(model, library, rounds):
    build, choices = as_planned(model)
    tensors, rows = read_header(build.path).tensors, []
    for depth, wanted in DEPTHS.items():
        before = bytes_a_second()
        results = race(build.path, depth, wanted, choices, library, rounds)
        bandwidth = max(before, bytes_a_second())
        for row, sides in results.items():
            seconds = {name: took for name, (_, took) in sides.items()}
            least = row.passes * bytes_a_pass(build.footprint, tensors, depth) / bandwidth
            rows.append(
                {
                    "row": row.name,
                    "depth": depth,
                    "tokens": row.tokens * row.passes,
                    "ms": {name: round(1000 * took, 1) for name, took in seconds.items()},
                    "over_native": round(seconds["native"] / seconds["ours"], 2),
                    "over_wheel": round(seconds["wheel"] / seconds["ours"], 2),
                    "native_settings": sides["native"][0].label,
                    "bandwidth_gb_s": round(bandwidth / 1e9, 1),
                    "share_of_bandwidth": {name: round(least / took, 2) for name, took in seconds.items()},
                }
            )
    return rows


def parts(options, library):
    """Yields each part's figures as they come."""
    if "twin" in options.parts:
        with tempfile.TemporaryDirectory() as folder:
            twin = options.twin or Path(folder) / "twin.gguf"
            if not twin.exists():
                write_twin(twin)
            rows = measure(str(twin), library, options.rounds)
        yield {"over_native": {r["row"]: r["over_native"] for r in rows if r["depth"] == 512}, "twin": rows}
    if "small" in options.parts:
        yield {"small": measure("small", library, options.rounds)}
    if "divergence" in options.parts:
        build, (ours, _) = as_planned("small")
        text = "\n".join(page.read_text(encoding="utf-8") for page in sorted(MANUAL.glob("*.md")))
        yield {"divergence": divergences(build.path, text, PASSAGES, ours, library)}


def main():
    parser = argparse.ArgumentParser(description=__doc__.splitlines()[0])
    parser.add_argument("--json", type=Path, required=True, metavar="OUT")
    parser.add_argument("--parts", nargs="+", choices=PARTS, default=PARTS)
    parser.add_argument(
        "--rounds", type=int, default=5, help="timings of each row, of which the median counts"
    )
    parser.add_argument("--twin", type=Path, help="where the full twin is, or is to be kept")
    options = parser.parse_args()
    if (kernels := cpu_kernels(None)).variant is None:
        sys.exit(f"There is nothing to measure: {kernels.reason}.")

    report = {"cpu": wheel_backend().cpu, "cores": physical_cores(), "kernels": kernels.variant}
    for figures in parts(options, native_library()):
        report |= figures
        options.json.write_text(json.dumps(report, indent=1), encoding="utf-8")
    print(json.dumps(report.get("over_native", {})))


if __name__ == "__main__":
    main()
