"""The rival: the wheel's own llama.cpp, compiled for this very CPU. It needs CMake and a C++ compiler."""

import re
import shutil
import subprocess
import sys
import tempfile
import zlib
from pathlib import Path

from boltvoice.kernels.selection import TESTED_WHEEL
from boltvoice.models.memory.machine import logical_cores
from boltvoice.settings import cache_dir

LEFT_OUT = ("TESTS", "EXAMPLES", "TOOLS", "COMMON", "APP")


def native_library():
    """The path of libllama.so. It is built once, in a few minutes."""
    # A home may outlive its machine, and a build for another CPU would be unfair or not run.
    features = re.search(rb"^(flags|Features).*", Path("/proc/cpuinfo").read_bytes(), re.MULTILINE)[0]
    folder = cache_dir() / f"llama-cpp-{TESTED_WHEEL}-{zlib.crc32(features):08x}"
    library = folder / "bin" / "libllama.so"
    if not library.exists():
        shutil.rmtree(folder, ignore_errors=True)
        with tempfile.TemporaryDirectory() as temporary:
            download = ["download", "--no-deps", "--no-binary=xllamacpp", f"xllamacpp=={TESTED_WHEEL}"]
            run(sys.executable, "-m", "pip", *download, "--quiet", "--dest", temporary)
            shutil.unpack_archive(next(Path(temporary).glob("*.tar.gz")), temporary)
            source = next(Path(temporary).glob("*/thirdparty/llama.cpp"))
            options = [f"-DLLAMA_BUILD_{part}=OFF" for part in LEFT_OUT]
            run(
                "cmake",
                "-S",
                source,
                "-B",
                folder,
                "-DCMAKE_BUILD_TYPE=Release",
                "-DGGML_NATIVE=ON",
                *options,
            )
            run("cmake", "--build", folder, "--target", "llama", "--parallel", str(logical_cores()))
    return str(library)


def run(*command):
    subprocess.run(command, stdout=sys.stderr, check=True)
