"""Compiles the CPU kernels into the wheel, or beside their source for an editable install."""

import platform
import runpy
import subprocess
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class KernelsHook(BuildHookInterface):
    def initialize(self, version, build_data):
        build = runpy.run_path(str(Path(self.root, "src/boltvoice/kernels/build.py")))
        if not build["can_build"]():
            return
        try:
            build["build_library"]()
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(
                f"boltvoice will run without its CPU kernels, which failed to build: {error}"
            )
            return
        build_data["artifacts"].append("/src/boltvoice/kernels/libkernels.so")
        build_data["pure_python"] = False
        glibc = build["OLDEST_GLIBC"].replace(".", "_")
        build_data["tag"] = f"py3-none-manylinux_{glibc}_{platform.machine()}"
