"""Which variant of the kernels this machine uses, or why it uses none."""

import ctypes
import importlib.metadata
import os
import platform
from dataclasses import dataclass

from boltvoice.errors import InputError
from boltvoice.kernels.build import LIBRARY, VARIANTS, can_build

TESTED_WHEEL = "2026.10.11549"
"""The xllamacpp that `native/ggml_abi.h` describes, and that pyproject.toml pins."""

VARIABLE = "BOLTVOICE_KERNELS"


@dataclass(frozen=True, slots=True)
class Selection:
    variant: str | None
    reason: str


def select(*, knows_abi: bool, overruled: str | None = None) -> Selection:
    """Return the fastest variant that can run, or the one that `BOLTVOICE_KERNELS` names.

    `knows_abi` is the library's own verdict on the installed wheel, and `overruled` a reason to use none.
    Raises `InputError` when the setting is not a variant's name, or names one that cannot run here.
    """
    wish = os.environ.get(VARIABLE, "").strip().lower() or "auto"
    names = [name for variants in VARIANTS.values() for name in variants]
    if wish not in ("auto", "off", *names):
        raise InputError(f"{VARIABLE} is {wish!r}. Set it to auto, off, or one of {', '.join(names)}.")
    if overruled or wish == "off":
        return Selection(None, overruled or f"{VARIABLE} is off")
    if obstacle := _obstacle(knows_abi):
        if wish != "auto":
            raise InputError(f"{VARIABLE} is {wish}, but {obstacle}. Set it to auto.")
        return Selection(None, obstacle)
    usable = supported_variants()
    if wish == "auto":
        return Selection(usable[0], "the fastest that this CPU can run")
    if wish not in usable:
        raise InputError(
            f"{VARIABLE} is {wish}, which this CPU cannot run. Set it to one of auto, {', '.join(usable)}."
        )
    return Selection(wish, f"as {VARIABLE} asks")


def supported_variants() -> list[str]:
    """Return the variants that this CPU can run, the fastest first. Raises `OSError` without the library."""
    supports = ctypes.CDLL(str(LIBRARY)).boltvoice_supports
    supports.restype = ctypes.c_bool
    return [name for name in VARIANTS[platform.machine()] if supports(name.encode())]


def _obstacle(knows_abi: bool) -> str | None:
    if not can_build():
        return "the kernels exist only for Linux with glibc, on x86-64 and ARM64"
    try:
        if not supported_variants():
            return "this CPU has neither AVX2 nor NEON's dot product"
    except OSError:
        return "this installation has no kernels that load (reinstall with `pip install -v` to see why)"
    installed = importlib.metadata.version("xllamacpp")
    if installed.partition("+")[0] != TESTED_WHEEL:
        return f"the kernels are made for xllamacpp {TESTED_WHEEL}, and this is {installed}"
    return None if knows_abi else "the installed xllamacpp does not run, or is not the published build"
