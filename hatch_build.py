"""Compiles the CPU kernels into the wheel, or beside their source for an editable install."""

import platform
import runpy
import subprocess
import tempfile
from pathlib import Path

from hatchling.builders.hooks.plugin.interface import BuildHookInterface


class KernelsHook(BuildHookInterface):
    def initialize(self, version, build_data):
        build = runpy.run_path(str(Path(self.root, "src/boltvoice/kernels/build.py")))
        if not build["can_build"]():
            return
        self.folder = tempfile.TemporaryDirectory()  # It must outlive this call.
        library = build["LIBRARY"] if version == "editable" else Path(self.folder.name, build["LIBRARY"].name)
        try:
            build["build_library"](library)
        except (OSError, subprocess.CalledProcessError) as error:
            self.app.display_warning(f"The CPU kernels failed to build, and are left out: {error}")
            return
        if version != "editable":
            build_data["force_include"][str(library)] = f"boltvoice/kernels/{library.name}"
        build_data["pure_python"] = False
        glibc = build["OLDEST_GLIBC"].replace(".", "_")
        build_data["tag"] = f"py3-none-manylinux_{glibc}_{platform.machine()}"
