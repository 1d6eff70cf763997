"""`compute` is each build of the kernels that this machine can run: in the wheel, sanitized, and emulated."""

import functools
import platform
import shutil
import subprocess
from pathlib import Path

import pytest

from boltvoice.kernels.build import FLAGS, SOURCES, VARIANTS, ZIG, can_build
from boltvoice.kernels.selection import supported_variants
from tests.kernels.graphs import compute_in_runner, compute_in_wheel

collect_ignore_glob = [] if can_build() else ["test_*.py"]

HERE = VARIANTS.get(platform.machine(), {})
RUNNER = [
    *FLAGS,
    "-DVARIANT=variant",
    "-pthread",
    f"-I{SOURCES}",
    Path(__file__).with_name("runner.cpp"),
    *(SOURCES / f"{name}.cpp" for name in ("variant", "rewriting", "pruning")),
]


def require(variant):
    if variant not in supported_variants():
        pytest.skip(f"this CPU cannot run {variant}")


def sanitized(variant, out):
    features = HERE[variant]
    if variant == "avx-vnni" and variant not in supported_variants():
        # The same source, with AVX-512's encoding of the same 256-bit instruction.
        variant, features = "avx512-vnni", (*HERE["avx2"], "avx512vl", "avx512vnni")
    require(variant)
    if not shutil.which("g++"):
        pytest.skip("needs g++ for its sanitizers")
    cpu = ["-march=armv8.2-a+dotprod"] if variant == "neon-dotprod" else [f"-m{each}" for each in features]
    checks = ["-fsanitize=address,undefined", "-fno-sanitize-recover=all"]
    subprocess.check_call(["g++", *RUNNER, "-O1", *cpu, *checks, "-o", out])
    return [out]


def emulated(_, out):
    if not shutil.which("qemu-aarch64"):
        pytest.skip("needs qemu-aarch64")
    subprocess.check_call(
        [*ZIG, "-target", "aarch64-linux-musl", "-mcpu=baseline+dotprod", *RUNNER, "-o", out]
    )
    return ["qemu-aarch64", "-cpu", "cortex-a76", out]


@pytest.fixture(
    scope="session",
    params=[
        *(pytest.param((None, name), id=name) for name in HERE),
        *(pytest.param((sanitized, name), id=f"{name}-sanitized", marks=pytest.mark.slow) for name in HERE),
        pytest.param((emulated, "neon-dotprod"), id="neon-dotprod-emulated", marks=pytest.mark.slow),
    ],
)
def compute(request, tmp_path_factory):
    build, variant = request.param
    if build:
        return functools.partial(
            compute_in_runner, build(variant, tmp_path_factory.mktemp("runner") / "runner")
        )
    require(variant)
    return functools.partial(compute_in_wheel, variant)


@pytest.fixture
def in_wheel():
    """The variant that the engine would choose, with ggml to compute the nodes that are not ours."""
    return functools.partial(compute_in_wheel, supported_variants()[0])
