"""Checks of everything that boltvoice needs from this machine. None loads a model or uses the network."""

import contextlib
import importlib.metadata
import os
import platform
import shutil
from collections.abc import Iterator
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Literal

from boltvoice import settings
from boltvoice.engine.backend import Backend, cpu_kernels, program_gpus, program_lacks, wheel_backend
from boltvoice.engine.planning import Demands, Planner, planner_here
from boltvoice.engine.process import GPU_ADVICE, OWN_BUILD, find_program, named_program
from boltvoice.errors import BoltvoiceError
from boltvoice.models.builds import Build, catalog_build
from boltvoice.models.catalog import DEFAULT
from boltvoice.models.files import format_size
from boltvoice.models.memory.machine import Machine, detect, physical_cores
from boltvoice.voice.transports.devices import SoundCard, check_devices

Status = Literal["ok", "warning", "failed", "skipped"]

_VECTORS = ("AVX2", "AVX512", "AVX512_VNNI", "AVX_VNNI", "AMX_INT8", "NEON", "DOTPROD", "MATMUL_INT8", "SVE")
_SPEECH_DISK_BYTES = 10**9


@dataclass(frozen=True, slots=True)
class Check:
    name: str
    status: Status
    detail: str


def versions() -> dict[str, str]:
    packages = {name: importlib.metadata.version(name) for name in ("boltvoice", "xllamacpp", "onnxruntime")}
    return packages | {"python": platform.python_version(), "system": platform.platform()}


def check_machine(demands: Demands) -> Iterator[Check]:
    backend = wheel_backend()
    named = named_program(demands.program)
    yield check_wheel(backend, in_use=not named)
    if named:
        with contextlib.suppress(BoltvoiceError):  # The check of the program reports that.
            backend = replace(backend, gpus=program_gpus(find_program(named)))
    yield check_kernels(named, on_gpu=bool(backend.gpus) and demands.vram != 0)
    yield check_gpu(detect(), backend)
    try:
        bolt = catalog_build(DEFAULT)
        yield check_memory(planner_here(demands), bolt)
        yield check_disk(bolt)
    except BoltvoiceError as error:
        yield Check("model", "failed", str(error))
    yield check_audio()
    yield check_program(named)


def check_wheel(backend: Backend, *, in_use: bool = True) -> Check:
    if backend.failure:
        return Check("llama.cpp", "failed" if in_use else "warning", backend.failure)
    cpu = f"{backend.cpu}, {physical_cores()} cores"
    if vectors := [name for name in _VECTORS if name in backend.instructions]:
        return Check("llama.cpp", "ok", f"{cpu}; the wheel is built for {', '.join(vectors)}")
    return Check("llama.cpp", "warning", f"{cpu}, without vector instructions: very slow. {OWN_BUILD}")


def check_kernels(program: Path | None, *, on_gpu: bool) -> Check:
    try:
        selection = cpu_kernels(program)
    except BoltvoiceError as error:
        return Check("kernels", "failed", str(error))
    if on_gpu:
        return Check("kernels", "ok", "Not in use, unless none of the model fits on the GPU.")
    if selection.variant:
        return Check("kernels", "ok", f"Using {selection.variant}, {selection.reason}.")
    detail = f"Not in use, because {selection.reason}. llama.cpp's own are slower."
    return Check("kernels", "ok" if program else "warning", detail)


def check_gpu(machine: Machine, backend: Backend) -> Check:
    if backend.gpus:
        return Check("GPU", "ok", "; ".join(f"{g.name}, {format_size(g.free)} free" for g in backend.gpus))
    if machine.gpu is None:
        return Check("GPU", "ok", "None was found. The model runs on the CPU.")
    advice = GPU_ADVICE if machine.gpu.kind == "nvidia" else f"The wheel cannot use it. {OWN_BUILD}"
    return Check("GPU", "warning", f"{machine.gpu.name} is idle. {advice}")


def check_memory(planner: Planner, bolt: Build) -> Check:
    plan, machine = planner.plan(bolt), planner.machine
    if not plan.fits:
        return Check("memory", "warning", planner.refusal(bolt, plan))
    return Check(
        "memory",
        "ok",
        f"{format_size(machine.free)} free of {format_size(machine.ram)}. "
        f"Bolt with speech takes {format_size(plan.ram)} at a context of {plan.setup.context:,}.",
    )


def check_disk(bolt: Build) -> Check:
    home = settings.cache_dir()
    existing = next(folder for folder in (home, *home.parents) if folder.exists())
    if not existing.is_dir() or not os.access(existing, os.W_OK):
        return Check(
            "disk", "failed", f"{_private(existing)} is not a folder that can be written. Set BOLTVOICE_HOME."
        )
    free, needed = (
        shutil.disk_usage(existing).free,
        _SPEECH_DISK_BYTES + (0 if bolt.path else bolt.footprint.size),
    )
    there = f"{format_size(free)} free in {_private(home)}."
    if free < needed:
        return Check("disk", "warning", f"{there} Free {format_size(needed)} in all, or set BOLTVOICE_HOME.")
    return Check("disk", "ok", f"{there} Bolt is {'here' if bolt.path else 'not downloaded yet'}.")


def check_audio() -> Check:
    try:
        check_devices(SoundCard())
    except BoltvoiceError as error:
        return Check("audio", "warning", str(error))
    return Check("audio", "ok", "There is a default microphone and a default speaker.")


def check_program(named: Path | None) -> Check:
    """The `llama-server` that the user named or, failing that, one on the PATH."""
    if named is None and not shutil.which("llama-server"):
        return Check("llama-server", "ok", "None is on the PATH, and none is needed.")
    try:
        program = find_program(named or Path("llama-server"))
    except BoltvoiceError as error:
        return Check("llama-server", "failed", str(error))
    use = "" if named else " It is used only with --llama-server."
    if lacks := program_lacks(program):
        detail = (
            f"{_private(program)} is too old for {' and '.join(lacks)}. Update it, or do without it.{use}"
        )
        return Check("llama-server", "warning", detail)
    return Check("llama-server", "ok", f"{_private(program)} is recent enough.{use}")


def _private(path: Path) -> str:
    """Without the user's name, since the report is meant to be posted."""
    return str("~" / path.relative_to(Path.home()) if path.is_relative_to(Path.home()) else path)
