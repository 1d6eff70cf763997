"""Writing large files safely: one process at a time, with room on the disk, and whole or not at all."""

import errno
import logging
import os
import shutil
import time
from collections.abc import Callable, Iterator
from contextlib import ExitStack, contextmanager, suppress
from pathlib import Path

from filelock import FileLock, Timeout

from boltvoice import settings
from boltvoice.errors import BoltvoiceError, InputError

logger = logging.getLogger(__name__)

_RENAME_PAUSES_SECONDS = (0.1, 0.5, 1.0, 2.0, 4.0)


class DiskFullError(BoltvoiceError):
    """There is too little room on the disk."""


def format_size(size: int) -> str:
    for unit, scale, digits in (("GB", 10**9, 1), ("MB", 10**6, 0), ("kB", 10**3, 0)):
        if size >= scale:
            return f"{size / scale:.{digits}f} {unit}"
    return f"{size} bytes"


def disk_usage(path: Path) -> int:
    """Return the bytes in a file, or in all the files under a folder. Links are not followed."""
    total = 0
    with suppress(FileNotFoundError):
        if path.is_dir() and not path.is_symlink():
            total = sum(disk_usage(child) for child in path.iterdir())
        else:
            total = path.lstat().st_size
    return total


def require_disk(target: Path, needs_bytes: int) -> None:
    """Refuse unless the disk that will hold `target` has `needs_bytes` free."""
    free = shutil.disk_usage(next(folder for folder in target.absolute().parents if folder.exists())).free
    if needs_bytes > free:
        raise DiskFullError(
            f"{target.name} needs {format_size(needs_bytes)} of disk and {format_size(free)} is free. "
            + _advice(target)
        )


def scratch_path(target: Path, purpose: str) -> Path:
    """Return a hidden neighbour of `target`: on the same disk, so that it can be renamed into place."""
    return target.with_name(f".{target.name}.{purpose}")


def remove(path: Path) -> None:
    """Delete a file or a folder, if it is there. A link is deleted, never followed."""
    if path.is_dir() and not path.is_symlink():
        shutil.rmtree(path)
    else:
        path.unlink(missing_ok=True)


def flush_to_disk(finished: Path) -> None:
    """Wait until a file, or every file under a folder, is really written."""
    for file in (path for path in (finished, *finished.rglob("*")) if path.is_file()):
        with file.open("r+b") as stream:
            os.fsync(stream.fileno())


def move_into_place(finished: Path, target: Path) -> None:
    """Rename, once the data is on the disk, so that a power cut cannot leave a hollow `target`."""
    flush_to_disk(finished)
    if finished.is_dir():
        remove(target)
    # Windows renames nothing that is open, and a virus scanner opens every new file for a moment.
    for pause in _RENAME_PAUSES_SECONDS:
        with suppress(PermissionError):
            finished.replace(target)
            return
        time.sleep(pause)
    try:
        finished.replace(target)
    except PermissionError as error:
        raise BoltvoiceError(
            f"{target} cannot be replaced ({error.strerror}). Close the program that has it open."
        ) from error


@contextmanager
def locked(target: Path, *, wait: bool = True) -> Iterator[None]:
    """Hold the right to write `target`. If another process has it, wait or raise `filelock.Timeout`."""
    target.parent.mkdir(parents=True, exist_ok=True)
    lock = FileLock(scratch_path(target, "lock"))
    try:
        lock.acquire(timeout=0)
    except Timeout:
        if not wait:
            raise
        logger.info("Waiting for another process that is preparing %s.", target.name)
        lock.acquire()
    try:
        yield
    except OSError as error:
        if error.errno not in (errno.ENOSPC, errno.EDQUOT):
            raise
        raise DiskFullError(f"The disk filled up while writing {target.name}. {_advice(target)}") from error
    finally:
        # Deleted while still held: filelock sees that a lock it waited for is gone, and makes a new one.
        with suppress(OSError):
            Path(lock.lock_file).unlink()
        lock.release()


@contextmanager
def output_folder(path: Path, *, wait: bool = False) -> Iterator[None]:
    """Make a command's `--out` folder and keep other processes out of it. Raises `InputError`."""
    with ExitStack() as stack:
        try:
            stack.enter_context(locked(path / "run", wait=wait))
        except Timeout:
            raise InputError(f"Another process is writing to {path}. Wait, or give another --out.") from None
        except OSError as error:
            raise InputError(
                f"The folder {path} cannot be made or written: {error.strerror}. Give another --out."
            ) from error
        yield


def is_being_written(path: Path) -> bool:
    """Whether a process holds the lock of `path`, of the file that it will become, or of anything in it."""
    hidden_name = f".{path.name.lstrip('.')}."
    beside = (lock for lock in path.parent.glob(".*.lock") if hidden_name.startswith(f"{lock.stem}."))
    for lock in (*beside, *path.rglob(".*.lock")):
        try:
            with FileLock(lock, timeout=0):
                pass
        except Timeout:
            return True
    return False


@contextmanager
def building(target: Path, *, needs_bytes: int = 0) -> Iterator[Path]:
    """Yield a path at which to make a file or folder. It replaces `target` only if the block succeeds."""
    with locked(target), _staged(target, needs_bytes) as temporary:
        yield temporary


def build_once(target: Path, make: Callable[[Path], None], *, needs_bytes: int = 0) -> Path:
    """Return `target`, first calling `make` as `building` would unless some process already has."""
    if not target.exists():
        with locked(target):
            if not target.exists():
                with _staged(target, needs_bytes) as temporary:
                    make(temporary)
    return target


@contextmanager
def _staged(target: Path, needs_bytes: int) -> Iterator[Path]:
    temporary = scratch_path(target, "partial")
    remove(temporary)  # Left by a process that was killed.
    require_disk(target, needs_bytes)
    try:
        yield temporary
        move_into_place(temporary, target)
    finally:
        remove(temporary)


def _advice(target: Path) -> str:
    if target.absolute().is_relative_to(settings.cache_dir()):
        return "Free some space, or set BOLTVOICE_HOME."
    return "Free some space, or choose another place."
