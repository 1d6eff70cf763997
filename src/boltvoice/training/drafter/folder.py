"""A run's folder: what it holds, and whether a command may go on with it."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any

from boltvoice.chat.messages import Prompt
from boltvoice.engine.process import file_identity
from boltvoice.errors import InputError
from boltvoice.models.conversion.checkpoint import read_json, weight_files
from boltvoice.models.files import building
from boltvoice.training.drafter.recipe import Recipe

_VERSION = 1
# Replies that were made under other values of these are of no use.
_SHAPE_THE_REPLIES = ("target", "model", "max_tokens", "seed")
_NAMES = {"target": "TARGET", "conversations": "set of prompts"}


@dataclass(frozen=True, slots=True)
class RunFolder:
    path: Path

    @property
    def settings(self) -> Path:
        return self.path / "draft.json"

    @property
    def rollouts(self) -> Path:
        return self.path / "rollouts"

    @property
    def checkpoint(self) -> Path:
        return self.path / "checkpoint.pt"

    @property
    def reference(self) -> Path:
        return self.path / "drafter"

    @property
    def gguf(self) -> Path:
        return self.path / "drafter.gguf"

    @property
    def report(self) -> Path:
        return self.path / "report.json"

    def check(self, target: Path, *, resume: bool) -> None:
        """Refuse a place where something would be overwritten."""
        if self.path.resolve().is_relative_to(target.resolve()):
            raise InputError(f"{self.path} is in the target's own folder. Give --out another place.")
        if self.settings.is_file():
            if not resume:
                raise InputError(f"{self.path} holds an earlier run. Add --resume, or give another --out.")
        elif self.path.exists() and (not self.path.is_dir() or any(self.path.glob("[!.]*"))):
            raise InputError(f"{self.path} exists and is not a drafter's run. Give --out a new folder.")

    def begin(self, settings: Mapping[str, Any]) -> None:
        """Record the settings, unless they would spoil what an earlier run has left."""
        if self.settings.exists():
            earlier = read_json(self.settings)
            if earlier.get("version") != _VERSION:
                raise InputError(f"{self.path} is from another version of boltvoice. Give another --out.")
            for key in (key for key, value in settings.items() if earlier.get(key) != value):
                problem = (
                    f"{self.path} was begun with another {_NAMES.get(key, f'--{key}'.replace('_', '-'))}."
                )
                if key in _SHAPE_THE_REPLIES and any(self.rollouts.glob("*.jsonl")):
                    raise InputError(f"{problem} Use the one that it was begun with, or another --out.")
                if self.checkpoint.exists():
                    raise InputError(f"{problem} To train afresh on its replies, delete {self.checkpoint}.")
        write_json(self.settings, settings)


def settings_of(recipe: Recipe, target: Path, model: Path, prompts: Sequence[Prompt]) -> dict[str, Any]:
    """All that the trained weights depend on."""
    return {
        "target": list(map(file_identity, weight_files(target))),
        "model": file_identity(model),
        **{key: getattr(recipe, key) for key in _SHAPE_THE_REPLIES[2:]},
        **{key: value for key, value in asdict(recipe).items() if key != "held_out"},
        "conversations": hashlib.sha256(ascii(prompts).encode()).hexdigest(),
    }


def write_json(path: Path, fields: Mapping[str, Any]) -> None:
    with building(path) as temporary:
        temporary.write_text(json.dumps({"version": _VERSION, **fields}, indent=2) + "\n", encoding="utf-8")
