"""What a build of llama.cpp can do on this machine. It is asked in a process of its own."""

import functools
import json
import logging
import os
import re
import subprocess
import sys
import threading
from dataclasses import dataclass, replace
from pathlib import Path

from boltvoice.engine import child
from boltvoice.engine.process import why_it_cannot_run
from boltvoice.errors import EngineError
from boltvoice.kernels.build import LIBRARY
from boltvoice.kernels.selection import Selection, select
from boltvoice.models.memory.machine import Gpu, Machine, detect

logger = logging.getLogger(__name__)

_QUIET_SECONDS = 10
_SECONDS = 300  # On a first start, Metal compiles its shaders and CUDA may compile for the card.
LAZY_TABLE, DRAFTING = "leaving Bolt's table on disk", "Bolt's drafter"

_LISTED_GPU = re.compile(r"^ +\w+: (?P<name>.+) \([1-9]\d* MiB, (?P<free>\d+) MiB free\)", re.MULTILINE)


@dataclass(frozen=True, slots=True)
class Backend:
    gpus: tuple[Gpu, ...] = ()
    cpu: str = ""
    instructions: tuple[str, ...] = ()
    """The vector instructions and libraries that it was built with."""
    failure: str | None = None
    """Why it does not run at all, and what to do."""
    kernels_know_abi: bool = False


@functools.cache
def wheel_backend() -> Backend:
    describe = [sys.executable, "-P", child.__file__, child.DESCRIBE, str(LIBRARY)]
    status, output = ask(describe)
    if status == child.CANNOT_IMPORT and "libcu" in output and _add_cuda_to_library_path():
        status, output = ask(describe)
    lines = output.splitlines()
    report = next((json.loads(line) for line in lines if line.startswith('{"system"')), None)
    if report is None:
        return Backend(failure=why_it_cannot_run(status, lines[-1] if lines else f"exit status {status}"))
    devices = report["devices"]
    kinds = {"GPU": "other", "IGPU": "integrated"}
    return Backend(
        tuple(Gpu(d["name"], d["free"], kinds[d["type"]]) for d in devices if d["type"] in kinds),  # type: ignore[arg-type]
        next((device["name"] for device in devices if device["type"] == "CPU"), ""),
        tuple(re.findall(r"(\w+) = 1\b", report["system"])),
        kernels_know_abi=report["kernels_know_abi"],
    )


def require_wheel() -> None:
    """Raises `EngineError` if the wheel does not run on this machine."""
    if failure := wheel_backend().failure:
        raise EngineError(failure)


def _add_cuda_to_library_path() -> bool:
    """Let the processes that we start find the CUDA libraries that pip has installed, if there are any."""
    folders = [
        str(folder)
        for site in sys.path
        for package in ("cuda_runtime", "cublas")
        if (folder := Path(site, "nvidia", package, "lib").absolute()).is_dir()
    ]
    if folders:
        os.environ["LD_LIBRARY_PATH"] = ":".join(filter(None, [os.environ.get("LD_LIBRARY_PATH"), *folders]))
    return bool(folders)


def program_gpus(program: Path) -> tuple[Gpu, ...]:
    status, output = ask([str(program), "--list-devices"])
    if status:
        logger.warning("%s did not list its GPUs (%s), so the CPU is used.", program, output.strip()[-200:])
    listed = _LISTED_GPU.finditer(output)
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
    # CUDA numbers the fastest card first, and nvidia-smi by slot, so only llama.cpp knows which it was given.
    if gpu and gpu.kind == "nvidia" and "CUDA_VISIBLE_DEVICES" in os.environ:
        seen = [each for each in gpus if each.name.startswith(("NVIDIA", "Tesla", "Quadro"))]
        if seen and gpu.name not in {each.name for each in seen}:
            gpu = replace(max(seen, key=lambda each: each.free), kind="nvidia")
    can_shed = machine.can_shed and program is None
    return replace(machine, gpu=gpu, can_shed=can_shed, kernels=cpu_kernels(program).variant)


def ask(command: list[str]) -> tuple[int, str]:
    """A command's exit status and all that it wrote. A long wait is explained."""
    notice = "Waiting for llama.cpp to look at the GPU. A first start can take a minute."
    timer = threading.Timer(_QUIET_SECONDS, logger.info, [notice])
    timer.start()
    try:
        done = subprocess.run(
            command,
            stdin=subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            stderr=subprocess.STDOUT,
            timeout=_SECONDS,
        )
    except subprocess.TimeoutExpired:
        return 1, f"no answer in {_SECONDS} s"
    except OSError as error:
        return 1, str(error)
    finally:
        timer.cancel()
    return done.returncode, done.stdout.decode(errors="replace")
