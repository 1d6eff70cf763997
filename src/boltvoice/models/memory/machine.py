"""The memory, cores and GPU of a machine: this one as it is now, or one that the user describes."""

import os
import platform
import re
import subprocess
import sys
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, replace
from pathlib import Path, PurePosixPath
from typing import Literal, Self

import psutil

from boltvoice.errors import InputError

_SIZE = re.compile(r"(\d{1,15}(?:\.\d{1,9})?) ?(?:([kmgt])(ib|b)?|b)?", re.IGNORECASE | re.ASCII)
# A bare number below this is far more likely to be gigabytes without their unit than bytes.
_FEWEST_BARE_BYTES = 10**6
# The part of its memory that macOS lets the GPU hold, on all but the largest Macs.
_METAL_SHARE = 2 / 3
# For each version of control groups: its folder, its limit, its use, and the file cache within that use.
_CGROUPS = (
    ("", "memory.max", "memory.current", ("active_file", "inactive_file")),
    (
        "memory",
        "memory.limit_in_bytes",
        "memory.usage_in_bytes",
        ("total_active_file", "total_inactive_file"),
    ),
)


@dataclass(frozen=True, slots=True)
class Gpu:
    name: str
    free: int
    kind: Literal["nvidia", "jetson", "apple", "integrated", "other"] = "nvidia"

    @property
    def shares_ram(self) -> bool:
        return self.kind in ("jetson", "apple", "integrated")


@dataclass(frozen=True, slots=True)
class Machine:
    ram: int
    """All of it, or a container's limit."""
    free: int
    gpu: Gpu | None = None
    arm: bool = False
    can_shed: bool = False
    """Whether the engine can give back the rows of the per-layer table that it has read."""
    kernels: str | None = None
    """The variant of our CPU kernels that the engine can use."""

    def supposing(self, memory: int | None, vram: int | None) -> Self:
        """Another machine, which has these amounts free."""
        machine = self if memory is None else replace(self, ram=memory, free=memory)
        if vram is None:
            return machine
        return replace(machine, gpu=Gpu("an NVIDIA card", vram) if vram else None)

    def within(self, memory: int | None, vram: int | None) -> Self:
        """This machine, of which no more than these amounts may be used."""
        machine = self if memory is None else replace(self, free=min(memory, self.ram))
        if vram is None or self.gpu is None:
            return machine
        return replace(machine, gpu=replace(self.gpu, free=min(vram, self.gpu.free)))


def parse_size(size: str | int | None, option: str) -> int | None:
    """Bytes, from text such as 4GiB or 3.5GB. A bare G or M is binary, as in `docker run --memory`."""
    if size is None:
        return None
    if match := _SIZE.fullmatch(str(size).strip()):
        number, prefix, suffix = float(match[1]), (match[2] or "").lower(), (match[3] or "").lower()
        if prefix:
            return int(number * (1000 if suffix == "b" else 1024) ** (1 + "kmgt".index(prefix)))
        if number == 0 or number >= _FEWEST_BARE_BYTES:
            return int(number)
    raise InputError(f"{option} is {size!r}. Write a size with its unit, such as 4GiB or 3500MB.")


def detect(root: Path = Path("/")) -> Machine:
    """This machine's hardware, whether or not the installed llama.cpp can use its GPU."""
    memory = psutil.virtual_memory()
    ram, free = memory.total, memory.available
    for limit, used in _container_limits(root):
        ram, free = min(ram, limit), min(free, max(limit - used, 0))
    arm = platform.machine().lower() in ("arm64", "aarch64")
    gpu: Gpu | None
    if sys.platform == "darwin" and arm:
        gpu = Gpu("Apple silicon", int(ram * _METAL_SHARE), "apple")
    elif (root / "etc/nv_tegra_release").exists():
        gpu = Gpu("NVIDIA Jetson", free, "jetson")
    else:
        gpu = nvidia_gpu(free)
    return Machine(ram, free, gpu, arm, can_shed=sys.platform == "linux")


def logical_cores() -> int:
    """The hardware threads that this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def physical_cores() -> int:
    """The cores that this process may use. A second thread on a core only slows a model."""
    return min(psutil.cpu_count(logical=False) or logical_cores(), logical_cores())


def nvidia_gpu(free_ram: int = 0) -> Gpu | None:
    """The card with the most memory free. One that reports none of its own shares `free_ram`."""
    query = ["nvidia-smi", "--query-gpu=name,memory.free", "--format=csv,noheader,nounits"]
    try:
        done = subprocess.run(query, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return None
    rows = (line.rpartition(", ") for line in done.stdout.decode(errors="replace").splitlines())
    cards = [
        Gpu(name, int(mebibytes) << 20) if mebibytes.isdecimal() else Gpu(name, free_ram, "jetson")
        for name, _, mebibytes in rows
        if name
    ]
    return max(cards, key=lambda card: card.free, default=None)


def _container_limits(root: Path) -> Iterator[tuple[int, int]]:
    """The limit of each control group above this process, and how much of it cannot be reclaimed."""
    try:
        lines = (root / "proc/self/cgroup").read_text(encoding="utf-8").splitlines()
    except OSError:
        return
    groups = {controllers: path for _, controllers, path in (line.split(":", 2) for line in lines)}
    for controller, limit_file, used_file, cache_keys in _CGROUPS:
        own = PurePosixPath(groups.get(controller, "/").lstrip("/"))
        for group in (own, *own.parents):
            folder = root / "sys/fs/cgroup" / controller / group
            with suppress(OSError, ValueError):  # A group without a limit has no file, or says "max".
                limit, used = (int((folder / name).read_bytes()) for name in (limit_file, used_file))
                rows = (folder / "memory.stat").read_text(encoding="ascii").splitlines()
                cache = sum(int(count) for key, count in map(str.split, rows) if key in cache_keys)
                yield limit, used - cache
