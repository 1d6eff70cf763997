"""The settings that `boltvoice bench --tune` found fastest, kept for each model, machine and engine."""

import hashlib
import logging
from dataclasses import dataclass
from pathlib import Path
from typing import Annotated

from pydantic import Field, TypeAdapter

from boltvoice import settings
from boltvoice.models.files import building
from boltvoice.models.memory.estimate import CacheType, Loading
from boltvoice.textfiles import read_text

logger = logging.getLogger(__name__)

_FORMAT = 1


@dataclass(frozen=True, slots=True)
class Tuning:
    """The defaults are what is used before any measurement."""

    threads: Annotated[int, Field(gt=0, le=1024)] | None = None
    batch: Annotated[int, Field(ge=32, le=8192)] | None = None
    loading: Loading = "copied"
    flash_attention: bool | None = None
    cache_type: CacheType = "f16"
    drafter_speedup: float | None = None
    """How many times faster a turn was with the drafter."""


def tuning_path(identity: str) -> Path:
    digest = hashlib.sha256(identity.encode(errors="replace")).hexdigest()[:16]
    return settings.cache_dir() / "tuning" / f"{digest}.v{_FORMAT}.json"


def stored_tuning(identity: str) -> Tuning:
    path = tuning_path(identity)
    try:
        return TypeAdapter(Tuning).validate_json(read_text(path)) if path.is_file() else Tuning()
    except OSError:
        return Tuning()
    except ValueError:
        logger.warning("%s is damaged and was ignored. Run `boltvoice bench --tune` again.", path)
        return Tuning()


def store_tuning(identity: str, tuning: Tuning) -> Path:
    path = tuning_path(identity)
    with building(path) as temporary:
        temporary.write_bytes(TypeAdapter(Tuning).dump_json(tuning, indent=2))
    return path
