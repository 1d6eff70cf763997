"""Conversations that were given a name. Each is a series of visits, and each visit a series of turns."""

import contextlib
import hashlib
import json
import sqlite3
import unicodedata
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from datetime import UTC, datetime
from pathlib import Path
from typing import Any

import filelock

from boltvoice.agent.storage.call_log import CallLog
from boltvoice.agent.storage.database import damaged, explained, open_database, read_despite
from boltvoice.chat.messages import Message, ToolCall, ToolSpec
from boltvoice.chat.wire import message_to_wire, tool_to_wire
from boltvoice.errors import InputError
from boltvoice.settings import conversations_dir

_READ_SECONDS = 2.0
_LONGEST_NAME = 200


@dataclass(frozen=True, slots=True)
class Heading:
    """Who spoke, and under what instructions."""

    agent: str | None
    model: str
    instructions: str
    tools: tuple[ToolSpec, ...]


@dataclass(frozen=True, slots=True)
class StoredVisit:
    """All of a visit's `state`, and some of its `turns`, by number."""

    number: int
    state: Mapping[str, Any]
    turns: Mapping[int, Sequence[Message]]


@dataclass(frozen=True, slots=True)
class Summary:
    name: str
    agent: str | None
    model: str
    updated: str
    turns: int


def checked_name(name: str) -> str:
    name = unicodedata.normalize("NFC", name.strip())
    if not (0 < len(name) <= _LONGEST_NAME and name.isprintable()):
        raise InputError(f"A conversation's name is one line of 1 to {_LONGEST_NAME} characters.")
    return name


class Store:
    """No file is made until something is written. Every failure of the file is a `StoreError`."""

    def __init__(self) -> None:
        self.path = conversations_dir() / "conversations.sqlite3"
        self._database: sqlite3.Connection | None = None

    def close(self) -> None:
        if self._database:
            self._database.close()
        self._database = None

    def claim(self, name: str) -> filelock.BaseFileLock:
        """Keep others from a conversation until the lock is released, or this process ends."""
        lock = filelock.FileLock(self._lock_file(name), mode=0o600, thread_local=False)
        with explained(self.path):
            self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
            try:
                lock.acquire(timeout=0)
            except filelock.Timeout:
                raise InputError(
                    f"The conversation {name!r} is already open, here or in another process. "
                    "End it there, or choose another name."
                ) from None
        return lock

    def call_log(self, name: str) -> CallLog:
        return CallLog(self._lock_file(name))

    def write(self, name: str, heading: Heading, visits: Sequence[StoredVisit], wait: float) -> None:
        """Write all of it or none of it, waiting at most `wait` seconds for another writer."""
        now = datetime.now(UTC).isoformat(timespec="seconds")
        tools = json.dumps(list(map(tool_to_wire, heading.tools)))
        instructions = heading.instructions.encode(errors="replace").decode()
        model = heading.model.encode(errors="replace").decode()
        with self._transaction(wait) as database:
            for visit in visits:
                database.execute(
                    "REPLACE INTO visits VALUES (?, ?, ?, ?, ?, ?, ?, ?)",
                    (
                        name,
                        visit.number,
                        heading.agent,
                        model,
                        now,
                        instructions,
                        tools,
                        json.dumps(visit.state),
                    ),
                )
                for number, messages in visit.turns.items():
                    text = json.dumps(list(map(message_to_wire, messages)))
                    database.execute(
                        "REPLACE INTO turns VALUES (?, ?, ?, ?)", (name, visit.number, number, text)
                    )

    def latest(self, name: str) -> StoredVisit | None:
        """Return the visit to go on with, and the turns that were still in its window."""
        found = self._rows("SELECT visit, state FROM visits WHERE name = ? ORDER BY visit DESC LIMIT 1", name)
        if not found:
            return None
        [(visit, text)] = found
        with self.decoding():
            state = json.loads(text)
            turns = self._turns(name, visit, state["first_turn"])
            return StoredVisit(visit, state, {at: list(map(_message, turn)) for at, turn in turns.items()})

    def summaries(self) -> list[Summary]:
        """Return a summary of each conversation, the most recently used first."""
        rows = self._rows(
            "SELECT name, agent, model, updated, (SELECT count(*) FROM turns WHERE name = visits.name), "
            "max(visit) FROM visits GROUP BY name ORDER BY updated DESC, name"
        )
        return [Summary(*row[:-1]) for row in rows]

    def export(self, names: Sequence[str]) -> Iterator[dict[str, Any]]:
        """Yield a chat-completions request for each visit of these conversations, or else of all."""
        for name in self._known(names) or sorted(summary.name for summary in self.summaries()):
            for visit, agent, model, updated, instructions, tools in self._rows(
                "SELECT visit, agent, model, updated, instructions, tools FROM visits "
                "WHERE name = ? ORDER BY visit",
                name,
            ):
                with self.decoding():
                    messages = [message for turn in self._turns(name, visit, 0).values() for message in turn]
                    declared = {"tools": listed} if (listed := json.loads(tools)) else {}
                about = {"conversation": name, "visit": str(visit), "agent": agent or "", "updated": updated}
                if messages:
                    system = {"role": "system", "content": instructions}
                    yield {"model": model, "messages": [system, *messages], **declared, "metadata": about}

    def delete(self, names: Sequence[str]) -> list[str]:
        """Delete these and overwrite their text. If any one is unknown or in use, none is deleted."""
        names = self._known(names)
        with contextlib.ExitStack() as claims:
            for name in names:
                claims.callback(self.claim(name).release)
            with self._transaction(_READ_SECONDS) as database:
                for name in names:
                    database.execute("DELETE FROM turns WHERE name = ?", (name,))
                    database.execute("DELETE FROM visits WHERE name = ?", (name,))
            for name in names:
                self.call_log(name).clear()
        self._rows("PRAGMA wal_checkpoint(TRUNCATE)")
        return names

    @contextlib.contextmanager
    def decoding(self, path: Path | None = None) -> Iterator[None]:
        """SQLite cannot see damage to the text inside a row. Reading that text does."""
        try:
            yield
        except (ValueError, LookupError, TypeError, AttributeError) as error:
            raise damaged(path or self.path) from error

    def _lock_file(self, name: str) -> Path:
        return self.path.parent / "locks" / hashlib.sha256(name.encode()).hexdigest()[:32]

    def _known(self, names: Sequence[str]) -> list[str]:
        names = list(dict.fromkeys(map(checked_name, names)))
        for name in names:
            if not self._rows("SELECT 1 FROM visits WHERE name = ? LIMIT 1", name):
                raise InputError(
                    f"No conversation called {name!r} is stored. See the names with: "
                    "boltvoice conversations list"
                )
        return names

    def _turns(self, name: str, visit: int, first: int) -> dict[int, list[dict[str, Any]]]:
        query = "SELECT turn, messages FROM turns WHERE name = ? AND visit = ? AND turn >= ? ORDER BY turn"
        return {number: json.loads(text) for number, text in self._rows(query, name, visit, first)}

    def _rows(self, query: str, *values: object) -> list[Any]:
        with explained(self.path):
            if self._database is None and not self.path.exists():
                return []
            try:
                return self._opened(_READ_SECONDS).execute(query, values).fetchall()
            except sqlite3.Error as error:
                return read_despite(error, self.path, query, values)

    @contextlib.contextmanager
    def _transaction(self, wait: float) -> Iterator[sqlite3.Connection]:
        with explained(self.path), self._opened(wait) as database:
            database.execute("BEGIN IMMEDIATE")
            yield database

    def _opened(self, wait: float) -> sqlite3.Connection:
        self._database = self._database or open_database(self.path, wait)
        self._database.execute(f"PRAGMA busy_timeout = {round(wait * 1000)}")
        return self._database


def _message(fields: Mapping[str, Any]) -> Message:
    """Not `message_from_wire`: what a model once wrote must load again, whatever a client may send."""
    calls = tuple(
        ToolCall(call["id"], call["function"]["name"], json.loads(call["function"]["arguments"]))
        for call in fields.get("tool_calls", ())
    )
    reasoning = fields.get("reasoning_content", "")
    return Message(fields["role"], fields["content"] or "", reasoning, calls, fields.get("tool_call_id"))
