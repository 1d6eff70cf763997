"""The store's SQLite file: its format, and refusing a file that is not of that format."""

import contextlib
import sqlite3
from collections.abc import Iterator
from pathlib import Path

from boltvoice.errors import BoltvoiceError

FORMAT = 1

_APPLICATION_ID = int.from_bytes(b"Bolt")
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
        code = getattr(error, "sqlite_errorcode", 0) & 0xFF
        if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR):
            raise damaged(path) from error
        if code in (sqlite3.SQLITE_BUSY, sqlite3.SQLITE_LOCKED):
            raise StoreError(f"{path} is locked by another program. Close that program.") from error
        raise StoreError(f"{path} cannot be used ({error}). The disk may be full or read-only.") from error


def _holds_a_store(path: Path, wait: float) -> bool:
    """False if nothing has been stored yet. Raises, having changed nothing, if the file is not for us."""
    if not path.exists():
        return False
    # Closing a writable connection folds a log that is there into the file. A read-only one leaves a new log.
    mode = "ro" if Path(f"{path}-wal").exists() else "rw"
    with contextlib.closing(sqlite3.connect(f"{path.as_uri()}?mode={mode}", wait, uri=True)) as database:
        owner, version, tables = database.execute(
            "SELECT *, (SELECT count(*) FROM sqlite_master) FROM pragma_application_id, pragma_user_version"
        ).fetchone()
        if (owner, version, tables) == (0, 0, 0) and path.stat().st_size % 512 == 0:
            return False
        if owner == _APPLICATION_ID and version > FORMAT:
            raise StoreError(
                f"{path} was written by a newer boltvoice, in format {version}; this one reads format "
                f"{FORMAT}. It was left as it is. Upgrade boltvoice."
            )
        if owner != _APPLICATION_ID or database.execute("PRAGMA quick_check(1)").fetchone() != ("ok",):
            raise damaged(path)
    return True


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
