"""Compiling the kernels: `python -m boltvoice.kernels.build`.

The wheel's build hook runs this file alone, so it imports nothing of boltvoice.
"""

import os
import platform
import shutil
import subprocess
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

SOURCES = Path(__file__).with_name("native")
SHARED_SOURCES = [SOURCES / f"{name}.cpp" for name in ("backend", "rewriting", "pruning", "drafts")]
LIBRARY = Path(__file__).with_name("libkernels.so")
OLDEST_GLIBC = "2.17"

_AVX2 = ("avx2", "fma", "f16c")
_AVX512 = (*_AVX2, "avx512f", "avx512bw", "avx512dq", "avx512vl")
VARIANTS: dict[str, dict[str, tuple[str, ...]]] = {
    "x86_64": {
        "avx512-vnni": (*_AVX512, "avx512vnni"),
        "avx-vnni": (*_AVX2, "avxvnni"),
        "avx512": _AVX512,
        "avx2": _AVX2,
    },
    "aarch64": {"neon-dotprod": ("dotprod",)},
}
"""For each architecture, its variants from the fastest down, and the CPU features that each is built with."""

ZIG = (sys.executable, "-m", "ziglang", "cc")
FLAGS = (
    "-x",
    "c++",
    "-std=c++20",
    "-O2",
    "-fno-exceptions",
    "-fno-rtti",
    "-fno-math-errno",
    "-Wall",
    "-Wextra",
)


def can_build() -> bool:
    """Elsewhere the engine's wheel exports no ggml (Windows), or runs on the GPU (macOS)."""
    return sys.platform == "linux" and platform.machine() in VARIANTS and platform.libc_ver()[0] == "glibc"


def build_library(out: Path = LIBRARY, architecture: str = platform.machine()) -> None:
    """Compile every variant of an architecture into one library.

    Raises `subprocess.CalledProcessError` if the compiler fails.
    """
    # A failed build must leave no stale library, and a running engine must keep the one that it has loaded.
    out.unlink(missing_ok=True)
    units = [["-mcpu=baseline", str(path)] for path in SHARED_SOURCES]
    for name, features in VARIANTS[architecture].items():
        cpu = "+".join(("-mcpu=baseline", *features))
        units.append([cpu, f"-DVARIANT={name.replace('-', '_')}", str(SOURCES / "variant.cpp")])

    with tempfile.TemporaryDirectory() as folder, ThreadPoolExecutor(os.cpu_count()) as pool:

        def zig(*arguments: str) -> None:
            target = [
                "-target",
                f"{architecture}-linux-gnu.{OLDEST_GLIBC}",
                "-s",
                "-fPIC",
                "-fvisibility=hidden",
            ]
            # Zig's cache is otherwise in the home folder, which an install may not be able to write.
            caches = {"ZIG_GLOBAL_CACHE_DIR": folder, "ZIG_LOCAL_CACHE_DIR": folder}
            subprocess.check_call([*ZIG, *target, *arguments], env=os.environ | caches)

        objects = [f"{folder}/{index}.o" for index in range(len(units))]
        list(pool.map(lambda unit, file: zig(*FLAGS, *unit, "-c", "-o", file), units, objects))
        zig("-shared", *objects, "-o", f"{folder}/{LIBRARY.name}")
        shutil.move(f"{folder}/{LIBRARY.name}", out)


if __name__ == "__main__":
    build_library()
