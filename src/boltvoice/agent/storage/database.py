"""The store's SQLite file: its format, and refusing a file that is not of that format."""

import contextlib
import sqlite3
from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from boltvoice.errors import BoltvoiceError

FORMAT = 1

_APPLICATION_ID = int.from_bytes(b"Bolt")
_CANNOT_WRITE = (sqlite3.SQLITE_IOERR, sqlite3.SQLITE_FULL, sqlite3.SQLITE_CANTOPEN, sqlite3.SQLITE_READONLY)
_TABLES = (
    """CREATE TABLE IF NOT EXISTS visits (
        name TEXT NOT NULL,
        visit INTEGER NOT NULL,      -- A reset begins the next one.
        agent TEXT,
        model TEXT NOT NULL,
        updated TEXT NOT NULL,       -- ISO 8601, in UTC.
        instructions TEXT NOT NULL,
        tools TEXT NOT NULL,         -- JSON, in the chat-completions shape.
        state TEXT NOT NULL,         -- JSON: what it takes to go on from here.
        PRIMARY KEY (name, visit)
    )""",
    """CREATE TABLE IF NOT EXISTS turns (
        name TEXT NOT NULL,
        visit INTEGER NOT NULL,
        turn INTEGER NOT NULL,
        messages TEXT NOT NULL,      -- JSON, in the chat-completions shape.
        PRIMARY KEY (name, visit, turn)
    )""",
)


class StoreError(BoltvoiceError):
    """The stored conversations cannot be read or written."""


def damaged(path: Path) -> StoreError:
    return StoreError(
        f"{path} is damaged, or is not a store of conversations. It was left as it is. "
        "Restore a copy, or move it away to start a new one."
    )


@contextlib.contextmanager
def explained(path: Path) -> Iterator[None]:
    """Turn what SQLite and the system raise into a `StoreError`."""
    try:
        yield
    except (sqlite3.Error, OSError) as error:
        code = _code(error)
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise damaged(path) from error
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise StoreError(f"{path} is locked by another program. Close that program.") from error
        raise StoreError(f"{path} cannot be used ({error}). The disk may be full or read-only.") from error


def _code(error: Exception) -> int:
    return getattr(error, "sqlite_errorcode", 0) & 0xFF


def _is_a_store(database: sqlite3.Connection, path: Path) -> bool:
    """False if nothing has been stored yet. Raises if the file is not for us."""
    owner, version, tables = database.execute(
        "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
    ).fetchone()
    # SQLite takes a file of one byte for an empty one.
    if (owner, version, tables) == (0, 0, 0) and path.stat().st_size != 1:
        return False
    if owner == _APPLICATION_ID and version > FORMAT:
        raise StoreError(
            f"{path} was written by a newer boltvoice, in format {version}; this one reads format "
            f"{FORMAT}. It was left as it is. Upgrade boltvoice."
        )
    if owner != _APPLICATION_ID or database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
        raise damaged(path)
    return True


def _holds_a_store(path: Path, wait: float) -> bool:
    """`_is_a_store`, without changing the file."""
    if not path.exists():
        return False
    # Closing a writable connection folds a log that is there into the file. A read-only one leaves a new log.
    mode = "ro" if _log_of(path).exists() else "rw"
    with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode={mode}", wait, uri=True)) as database:
        return _is_a_store(database, path)


def _log_of(path: Path) -> Path:
    return path.with_name(f"{path.name}-wal")


def read_despite(error: sqlite3.Error, path: Path, query: str, values: Sequence[object]) -> list[Any]:
    """Even to read, SQLite makes an index of its log, which a full or read-only disk does not allow.

    If that is the `error` and the log is empty, the file alone is the whole store. Otherwise it is raised.
    """
    log = _log_of(path)
    if _code(error) not in _CANNOT_WRITE or (log.exists() and log.stat().st_size):
        raise error
    with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?immutable=1", uri=True)) as database:
        return database.execute(query, values).fetchall() if _is_a_store(database, path) else []


def open_database(path: Path, wait: float) -> sqlite3.Connection:
    """Open the store, or make it. A commit is on the disk when it returns."""
    exists = _holds_a_store(path, wait)
    if not exists:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        path.touch(mode=0o600)
    database = sqlite3.connect(path, wait, isolation_level=None)
    try:
        for setting in ("journal_mode = WAL", "synchronous = FULL", "fullfsync = ON", "secure_delete = ON"):
            database.execute(f"PRAGMA {setting}")
        if not exists:
            with database:
                database.execute("BEGIN IMMEDIATE")
                for table in _TABLES:
                    database.execute(table)
                database.execute(f"PRAGMA application_id = {_APPLICATION_ID}")
                database.execute(f"PRAGMA user_version = {FORMAT}")
    except BaseException:
        database.close()
        raise
    return database
