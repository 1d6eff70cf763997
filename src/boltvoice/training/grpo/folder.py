"""The folder of a run. Whatever kills the process, each file in it is whole or absent.

run.json         the format's version, and the recipe
log.jsonl        a line for each step
rollouts.jsonl   the best and the worst reply of each group
curves.png       the log, drawn
before.json      each held-out reply and its verdict; so has after.json
checkpoints/     the last complete one, until the run ends
result.json      what the command prints
model/           the trained model, and adapter/ after LoRA
"""

import json
from collections.abc import Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

from boltvoice.errors import InputError
from boltvoice.models.files import flush_to_disk, move_into_place, remove, scratch_path
from boltvoice.training.grpo.recipe import Recipe

VERSION = 1

_COMPLETE = "complete"
# These change neither the tasks nor the weights, so a resumed run may have others.
_FREE: dict[str, Any] = {"checkpoint_every": True, "optimiser": {"micro_batch", "gradient_checkpointing"}}


class RunFolder:
    def __init__(self, path: Path) -> None:
        self.path = path
        self.log, self.rollouts = path / "log.jsonl", path / "rollouts.jsonl"
        self.checkpoints, self.model, self.curves = path / "checkpoints", path / "model", path / "curves.png"

    def check(self, recipe: Recipe, *, resume: bool) -> None:
        """Refuse a folder that holds anything but this same run."""
        stored = self.read("run")
        if not (isinstance(stored, dict) and "recipe" in stored):
            if self.path.exists() and not (self.path.is_dir() and not any(self.path.glob("[!.]*"))):
                raise InputError(f"{self.path} is in use for something else. Choose another --out.")
            return
        if stored.get("version") != VERSION:
            raise InputError(f"{self.path} was written by a later boltvoice. Upgrade, or use another --out.")
        if not (self.last_checkpoint()[0] or self.model.exists()):
            return  # It failed before it learnt anything, perhaps for a reason that the recipe now mends.
        if not resume:
            raise InputError(f"{self.path} already holds a run. Add --resume, or choose another --out.")
        if changed := _changes(stored["recipe"], recipe):
            raise InputError(
                f"The run in {self.path} began with another `{changed[0]}`: {stored['recipe'][changed[0]]}. "
                "Resume it as it was, or choose another --out."
            )

    def read(self, name: str) -> Any:
        """Return what `write` stored, or None."""
        path = self.path / f"{name}.json"
        try:
            return json.loads(path.read_bytes()) if path.is_file() else None
        except ValueError as error:
            raise InputError(f"{path} is damaged. Choose another --out.") from error

    def write(self, name: str, data: Mapping[str, object]) -> None:
        text = json.dumps({"version": VERSION, **data}, ensure_ascii=False, indent=1)
        _replace(self.path / f"{name}.json", text)

    def last_checkpoint(self) -> tuple[int, Path | None]:
        """Its step and its folder."""
        whole = (mark.parent for mark in self.checkpoints.glob(f"checkpoint-*/{_COMPLETE}"))
        return max(((int(path.name.rpartition("-")[2]), path) for path in whole), default=(0, None))

    def commit_checkpoint(self, step: int) -> None:
        """Mark it as complete once it is on the disk, and only then drop the others."""
        newest = self.checkpoints / f"checkpoint-{step}"
        flush_to_disk(newest)
        _replace(newest / _COMPLETE, "")
        for other in set(self.checkpoints.glob("checkpoint-*")) - {newest}:
            remove(other)

    def begin(self, recipe: Recipe) -> None:
        """Record the recipe, and forget the steps since the last checkpoint, which will be taken again."""
        if (stored := self.read("run")) and _changes(stored["recipe"], recipe):
            remove(self.path / "before.json")
            remove(self.checkpoints)
        self.write("run", {"recipe": recipe.model_dump(mode="json")})
        step, _ = self.last_checkpoint()
        for path in (self.log, self.rollouts):
            _replace(path, _lines(row for row in rows(path) if row["step"] <= step))


def rows(path: Path) -> list[dict[str, Any]]:
    """Return the lines of a log, without one that a kill cut short."""
    found = []
    for line in path.read_bytes().split(b"\n") if path.exists() else ():
        with suppress(ValueError):
            found.append(json.loads(line))
    return found


def append(path: Path, new: Iterable[Mapping[str, object]]) -> None:
    with path.open("a", encoding="utf-8") as stream:
        stream.write(_lines(new))


def _changes(stored: Mapping[str, Any], recipe: Recipe) -> list[str]:
    then, now = (each.model_dump(exclude=_FREE) for each in (Recipe(**stored), recipe))
    return [key for key in now if now[key] != then[key]]


def _lines(new: Iterable[Mapping[str, object]]) -> str:
    return "".join(f"{json.dumps(row, ensure_ascii=False)}\n" for row in new)


def _replace(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    (partial := scratch_path(path, "partial")).write_text(text, encoding="utf-8")
    move_into_place(partial, path)
