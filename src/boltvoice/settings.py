"""Limits and directories. Both are read from the environment when asked for."""

import os
from dataclasses import dataclass, fields
from pathlib import Path

import platformdirs

from boltvoice.errors import InputError

DEFAULT_CONTEXT = 8192


@dataclass(frozen=True, slots=True)
class Limits:
    """Each field is set by `BOLTVOICE_MAX_<FIELD>`, such as `BOLTVOICE_MAX_TOOL_ROUNDS=12`."""

    context: int = 65_536
    utterance_seconds: int = 120
    json_depth: int = 64
    tools: int = 128
    tool_rounds: int = 8
    tool_result_bytes: int = 32_000
    prefix_cache_bytes: int = 2_000_000_000
    approval_seconds: int = 300
    stall_seconds: int = 120
    speech_seconds: int = 20
    request_bytes: int = 8_000_000
    queue: int = 32
    sockets: int = 128
    conversations: int = 128


def limits() -> Limits:
    """Return the limits in force."""
    chosen = {}
    for field in fields(Limits):
        variable = f"BOLTVOICE_MAX_{field.name.upper()}"
        if text := os.environ.get(variable, "").strip():
            if not text.isdecimal() or int(text) == 0:
                raise InputError(f"{variable} is {text!r}. Set it to a whole number above zero.")
            chosen[field.name] = int(text)
    return Limits(**chosen)


def cache_dir() -> Path:
    """Return the directory for everything that can be downloaded or computed again."""
    return _home() or platformdirs.user_cache_path("boltvoice", appauthor=False)


def models_dir() -> Path:
    return cache_dir() / "models"


def prefixes_dir() -> Path:
    return cache_dir() / "prefixes"


def benchmarks_dir() -> Path:
    return cache_dir() / "data"


def conversations_dir() -> Path:
    """Return the directory of stored conversations. It is outside the cache: they cannot be remade."""
    return (_home() or platformdirs.user_data_path("boltvoice", appauthor=False)) / "conversations"


def _home() -> Path | None:
    # Windows' `set` keeps the quotes round a path with spaces, and a space before `&&`.
    home = os.environ.get("BOLTVOICE_HOME", "").strip().strip('"')
    return Path(home).expanduser().absolute() if home else None
