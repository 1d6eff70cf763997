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


def physical_cores(root: Path = Path("/")) -> int:
    """The cores for a model's threads, within this process's affinity mask and its container's quota.

    The threads work in lockstep, so a second one on a core, or one on an efficiency core, slows them all.
    """
    cores = _performance_cores(root) or psutil.cpu_count(logical=False) or logical_cores()
    return max(min(cores, logical_cores(), *_cpu_quotas(root)), 1)


def nvidia_gpu(free_ram: int = 0) -> Gpu | None:
    """The visible card with the most memory free. One that reports none of its own shares `free_ram`."""
    rows = (line.rpartition(", ") for line in _ask_nvidia("name,memory.free"))
    cards = [
        Gpu(name, int(mebibytes) << 20) if mebibytes.isdecimal() else Gpu(name, free_ram, "jetson")
        for name, _, mebibytes in rows
        if name
    ]
    return max(_visible(cards), key=lambda card: card.free, default=None)


def _visible(cards: list[Gpu]) -> Iterator[Gpu]:
    """The cards that CUDA_VISIBLE_DEVICES names, by number or UUID. CUDA stops at a wrong entry."""
    if (setting := os.environ.get("CUDA_VISIBLE_DEVICES")) is None:
        yield from cards
        return
    uuids = _ask_nvidia("uuid") if "GPU-" in setting else []
    for entry in map(str.strip, setting.split(",")):
        by_uuid = [card for card, uuid in zip(cards, uuids, strict=False) if entry and uuid.startswith(entry)]
        named = cards[int(entry) :][:1] if entry.isdecimal() else by_uuid
        if len(named) != 1:
            return
        yield from named


def _ask_nvidia(fields: str) -> list[str]:
    return _output("nvidia-smi", f"--query-gpu={fields}", "--format=csv,noheader,nounits").splitlines()


def _output(*command: str) -> str:
    """What a program prints, or nothing if it is absent or fails."""
    try:
        done = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True, timeout=10, check=True)
    except (OSError, subprocess.SubprocessError):
        return ""
    return done.stdout.decode(errors="replace")


def _performance_cores(root: Path) -> int:
    """As llama.cpp counts them, on Apple silicon and on Linux. 0 where the system does not tell."""
    if sys.platform == "darwin":
        return int(_output("/usr/sbin/sysctl", "-n", "hw.perflevel0.physicalcpu") or 0)
    if not hasattr(os, "sched_getaffinity"):
        return 0
    devices, allowed, efficient = root / "sys/devices", os.sched_getaffinity(0), set[int]()
    with suppress(OSError):  # Only Intel's hybrid CPUs have this list.
        for first, last in re.findall(
            r"(\d+)-?(\d*)", (devices / "cpu_atom/cpus").read_text(encoding="ascii")
        ):
            efficient.update(range(int(first), int(last or first) + 1))
    with suppress(OSError):
        topologies = (devices / f"system/cpu/cpu{cpu}/topology" for cpu in allowed - efficient or allowed)
        return len({(topology / "thread_siblings_list").read_bytes() for topology in topologies})
    return 0


def _cpu_quotas(root: Path) -> Iterator[int]:
    """The whole cores' worth of time that each control group above this process allows."""
    for controller, files in (("", ["cpu.max"]), ("cpu", ["cpu.cfs_quota_us", "cpu.cfs_period_us"])):
        for folder in _control_groups(root, controller):
            with suppress(OSError, ValueError):  # A group without a quota has no file, or says "max" or -1.
                quota, period = map(int, b" ".join((folder / name).read_bytes() for name in files).split())
                if quota > 0:
                    yield quota // period


def _control_groups(root: Path, controller: str) -> list[Path]:
    """The folders of this process's control group and of those above it. Version 2 names no controller."""
    try:
        lines = (root / "proc/self/cgroup").read_text(encoding="utf-8").splitlines()
    except OSError:
        return []
    rows = (line.split(":", 2) for line in lines)
    path = next((path for _, controllers, path in rows if controller in controllers.split(",")), "/")
    own = PurePosixPath(path.lstrip("/"))
    return [root / "sys/fs/cgroup" / controller / group for group in (own, *own.parents)]


def _container_limits(root: Path) -> Iterator[tuple[int, int]]:
    """The limit of each control group above this process, and how much of it cannot be reclaimed."""
    for controller, limit_file, used_file, cache_keys in _CGROUPS:
        for folder in _control_groups(root, controller):
            with suppress(OSError, ValueError):  # A group without a limit has no file, or says "max".
                limit, used = (int((folder / name).read_bytes()) for name in (limit_file, used_file))
                rows = (folder / "memory.stat").read_text(encoding="ascii").splitlines()
                cache = sum(int(count) for key, count in map(str.split, rows) if key in cache_keys)
                yield limit, used - cache
