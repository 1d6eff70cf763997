"""Getting a file from the hub once, and using it offline from then on."""

import glob
import hashlib
import logging
import secrets
import time
from collections.abc import Callable
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from urllib.parse import quote

from boltvoice import settings
from boltvoice.errors import ModelUnavailableError
from boltvoice.models.files import disk_usage, locked, move_into_place, require_disk, scratch_path
from boltvoice.models.hub import api
from boltvoice.models.hub.api import HubFaultError, HubFile, HubUnreachableError
from boltvoice.models.hub.stores import find_elsewhere
from boltvoice.models.progress import progress

logger = logging.getLogger(__name__)

_RETRY_PAUSES_SECONDS = (0.5, 2.0, 5.0)
_KEPT = ".keep"


def fetch(
    repo: str,
    filename: str,
    *,
    revision: str | None = None,
    size: int | None = None,
    sha256: str | None = None,
) -> Path:
    """Return the path of a hub file, downloaded unless it is here. Only read it: it may be another program's.

    Raises `ModelUnavailableError` if the hub is out of reach or refuses, and `DiskFullError` before
    downloading what would not fit.
    """
    return fetch_file(HubFile(repo, filename, revision, size, sha256))


def fetch_file(file: HubFile) -> Path:
    if found := find(file):
        return found
    file, partial = check(file)
    target = _target(file)
    with locked(target):
        if found := find(file):
            if found != target and file.sha256:
                # The hash is what finds it in the other store, and the next run may be offline.
                scratch_path(target, "sha256").write_text(file.sha256, encoding="ascii")
            return found
        _download(file, partial, target)
    return target


def check(file: HubFile) -> tuple[HubFile, Path]:
    """Return `file` fully described, and its partial file. Raises unless the hub serves it and it fits."""
    offer = api.describe(file)
    file = replace(file, size=file.size or offer.size, sha256=file.sha256 or offer.sha256)
    # Named for the content, so that bytes of one upload are never continued with those of the next.
    content = hashlib.sha256(offer.etag.encode()).hexdigest()[:8] if offer.etag else secrets.token_hex(4)
    partial = scratch_path(_target(file), f"{content}.partial")
    if find(file) is None:
        require_disk(_target(file), (file.size or 0) - disk_usage(partial))
    return file, partial


def find(file: HubFile) -> Path | None:
    """Return a file's path on this machine, or None. Never uses the network."""
    target = _target(file)
    if target.is_file() and file.size in (None, target.stat().st_size):
        return target
    with suppress(OSError, ValueError):
        file = replace(file, sha256=file.sha256 or scratch_path(target, "sha256").read_text(encoding="ascii"))
    return find_elsewhere(file)


def fetched(repo: str, pattern: str) -> list[str]:
    """The names of the files from a repository that have been fetched and are still on this machine."""
    folder = repo_folder(repo)
    elsewhere = (path.with_name(path.stem[1:]) for path in folder.rglob(f".{pattern}.sha256"))
    names = {path.relative_to(folder).as_posix() for path in (*folder.rglob(pattern), *elsewhere)}
    return sorted(name for name in names if find(HubFile(repo, name)))


def keep(repo: str) -> None:
    """Stop `discard` from deleting a repository's files: they are wanted for more than a conversion."""
    with suppress(OSError):  # Nothing is discarded from a cache that cannot be written either.
        repo_folder(repo).mkdir(parents=True, exist_ok=True)
        (repo_folder(repo) / _KEPT).touch()


def discard(path: Path) -> None:
    """Delete a fetched file that is no longer needed, unless it is kept or belongs to another program."""
    if path.is_relative_to(settings.models_dir()) and not path.with_name(_KEPT).exists():
        with suppress(OSError):
            path.unlink()
            path.parent.rmdir()


def repo_folder(repo: str, revision: str | None = None) -> Path:
    """Return where our own downloads from a repository are kept."""
    name = repo.replace("/", "--")
    return settings.models_dir() / (f"{name}@{quote(revision, safe='')[:12]}" if revision else name)


def _target(file: HubFile) -> Path:
    return repo_folder(file.repo, file.revision) / file.filename


def _download(file: HubFile, partial: Path, target: Path) -> None:
    for other in target.parent.glob(f".{glob.escape(target.name)}.????????.partial"):
        if other != partial:
            other.unlink()
    with progress(f"Downloading {file.repo}/{file.filename}", file.size or 0) as show:
        _transfer_with_retries(file, partial, show)
    if not _matches(file, partial):
        partial.unlink()
        raise ModelUnavailableError(
            f"{file.filename} from {file.repo} arrived damaged and was deleted. Try again."
        )
    move_into_place(partial, target)


def _transfer_with_retries(file: HubFile, partial: Path, show: Callable[[int], None]) -> None:
    """Resume after each broken connection, until several in a row make no progress."""
    pauses, furthest = iter(_RETRY_PAUSES_SECONDS), disk_usage(partial)
    while True:
        try:
            return _transfer(file, partial, show)
        except HubUnreachableError as error:
            if disk_usage(partial) > furthest:
                pauses, furthest = iter(_RETRY_PAUSES_SECONDS), disk_usage(partial)
            if error.status:  # It has been asked again already.
                raise
            if (pause := next(pauses, None)) is None:
                raise HubFaultError(
                    f"The download of {file.filename} from {file.repo} broke off. "
                    "Check the network and run this again: it will resume."
                ) from error
            logger.debug("Retrying after: %s", error)
            time.sleep(pause)


def _transfer(file: HubFile, partial: Path, show: Callable[[int], None]) -> None:
    if file.size and disk_usage(partial) >= file.size:
        return
    with (
        api.stream(file, disk_usage(partial)) as (start, chunks),
        partial.open("ab" if start else "wb") as out,
    ):
        for chunk in chunks:
            out.write(chunk)
            show(out.tell())


def _matches(file: HubFile, path: Path) -> bool:
    if file.size not in (None, disk_usage(path)):
        return False
    with path.open("rb") as stream:
        return file.sha256 is None or hashlib.file_digest(stream, "sha256").hexdigest() == file.sha256
