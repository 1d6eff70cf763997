"""Listing and deleting what we have stored. Only the models, prefixes and data folders are touched."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Literal

from boltvoice import settings
from boltvoice.errors import BoltvoiceError, InputError
from boltvoice.models import catalog
from boltvoice.models.files import disk_usage, is_being_written, remove
from boltvoice.models.hub import download


@dataclass(frozen=True, slots=True)
class Item:
    name: str
    kind: Literal["model", "unfinished", "prefix", "data", "elsewhere"]
    """`elsewhere` is a model of the catalog in another program's store, which is not ours to delete."""
    path: Path
    bytes: int


def stored() -> list[Item]:
    return [*_models(), *_elsewhere(), *_unfinished(), *_prefixes(), *_data()]


def prune() -> list[Item]:
    """Delete saved prefixes, benchmarks' data and abandoned partial files, and return them. Models stay."""
    spare = (*_unfinished(), *_prefixes(), *_data())
    return _delete([item for item in spare if not is_being_written(item.path)])


def forget(names: Sequence[str]) -> list[Item]:
    """Delete the items with these names, and return them. If any one is refused, none is deleted."""
    items = stored()
    for name in names:
        named = [item for item in items if item.name == name]
        if not named:
            raise InputError(f"Nothing called {name!r} is stored. See the names with: boltvoice cache")
        if all(item.kind == "elsewhere" for item in named):
            raise InputError(f"{name} is another program's file, {named[0].path}. Delete it there.")
        if any(is_being_written(item.path) for item in named):
            raise BoltvoiceError(f"Another process is writing {name}. Let it finish, or stop it first.")
    return _delete([item for item in items if item.name in names and item.kind != "elsewhere"])


def _delete(items: list[Item]) -> list[Item]:
    for item in items:
        remove(item.path)
    return items


def _models() -> Iterator[Item]:
    names = {
        path: name
        for name, entry in catalog.CATALOG.items()
        for path in (download.repo_folder(entry.gguf.repo, entry.gguf.revision), *entry.conversions)
    }
    # Unsloth's builds share a folder, which is listed under its own name.
    del names[download.repo_folder(catalog.CATALOG["bolt-q4"].gguf.repo)]
    names[download.repo_folder(catalog.DRAFTER.repo, catalog.DRAFTER.revision)] = "bolt-drafter"
    for path in sorted(settings.models_dir().glob("[!.]*")):
        hidden = [] if path.is_symlink() else path.rglob(".*")
        if size := disk_usage(path) - sum(map(disk_usage, hidden)):
            yield Item(names.get(path, path.name), "model", path, size)


def _elsewhere() -> Iterator[Item]:
    for name, entry in catalog.CATALOG.items():
        if (path := catalog.find(entry)) and not path.is_relative_to(settings.models_dir()):
            yield Item(name, "elsewhere", path, path.stat().st_size)


def _unfinished() -> Iterator[Item]:
    for path in sorted(settings.models_dir().rglob(".*.partial")):
        yield Item(path.name.removeprefix("."), "unfinished", path, disk_usage(path))


def _prefixes() -> Iterator[Item]:
    for path in sorted(settings.prefixes_dir().glob("*.bin")):
        yield Item(path.name, "prefix", path, disk_usage(path))


def _data() -> Iterator[Item]:
    # Only OWNER--REPO@COMMIT: where BOLTVOICE_HOME is a project's folder, `data` may hold the user's own.
    for path in sorted(settings.benchmarks_dir().glob(f"*--*@{'[0-9a-f]' * 12}")):
        yield Item(path.name, "data", path, disk_usage(path))
