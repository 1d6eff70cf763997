"""What a build of llama.cpp can do on this machine. It is asked in a process of its own."""

import functools
import json
import re
import subprocess
import sys
from dataclasses import dataclass, replace
from pathlib import Path

from boltvoice.engine import child
from boltvoice.kernels.build import LIBRARY
from boltvoice.kernels.selection import Selection, select
from boltvoice.models.memory.machine import Gpu, Machine, detect

_SECONDS = 20
LAZY_TABLE, DRAFTING = "leaving Bolt's table on disk", "Bolt's drafter"

_LISTED_GPU = re.compile(r"^ +\w+: (?P<name>.+) \([1-9]\d* MiB, (?P<free>\d+) MiB free\)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Backend:
    gpus: tuple[Gpu, ...] = ()
    cpu: str = ""
    instructions: tuple[str, ...] = ()
    """The vector instructions and libraries that it was built with."""
    failure: str | None = None
    """Why it does not run at all."""
    kernels_know_abi: bool = False


@functools.cache
def wheel_backend() -> Backend:
    status, output = ask([sys.executable, "-P", child.__file__, child.DESCRIBE, str(LIBRARY)])
    lines = output.splitlines()
    report = next((json.loads(line) for line in lines if line.startswith('{"system"')), None)
    if report is None:
        return Backend(failure=lines[-1] if lines else f"exit status {status}")
    devices = report["devices"]
    kinds = {"GPU": "other", "IGPU": "integrated"}
    return Backend(
        tuple(Gpu(d["name"], d["free"], kinds[d["type"]]) for d in devices if d["type"] in kinds),  # type: ignore[arg-type]
        next((device["name"] for device in devices if device["type"] == "CPU"), ""),
        tuple(re.findall(r"(\w+) = 1\b", report["system"])),
        kernels_know_abi=report["kernels_know_abi"],
    )


def program_gpus(program: Path) -> tuple[Gpu, ...]:
    listed = _LISTED_GPU.finditer(ask([str(program), "--list-devices"])[1])
    return tuple(Gpu(match["name"], int(match["free"]) << 20, "other") for match in listed)


def program_lacks(program: Path) -> list[str]:
    """What boltvoice uses that this `llama-server` is too old for."""
    usage = ask([str(program), "--help"])[1]
    needs = {"--lazy-mode": LAZY_TABLE, "draft-dflash": DRAFTING}
    return [feature for word, feature in needs.items() if word not in usage]


def cpu_kernels(program: Path | None) -> Selection:
    """The kernels with which a model runs if it is on the CPU. Raises `InputError` for a bad setting."""
    if program:
        return select(knows_abi=False, overruled="a llama-server of your own runs the model")
    return select(knows_abi=wheel_backend().kernels_know_abi)


def usable_machine(program: Path | None) -> Machine:
    """This machine as the wheel, or a `llama-server` program, can use it."""
    machine = detect()
    gpus = program_gpus(program) if program else wheel_backend().gpus
    gpu = machine.gpu or max(gpus, key=lambda gpu: gpu.free) if gpus else None
    can_shed = machine.can_shed and program is None
    return replace(machine, gpu=gpu, can_shed=can_shed, kernels=cpu_kernels(program).variant)


def ask(command: list[str]) -> tuple[int, str]:
    """A command's exit status and all that it wrote."""
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_SECONDS,
        )
    except (OSError, subprocess.TimeoutExpired) as error:
        return 1, str(error)
    return done.returncode, done.stdout.decode(errors="replace")
