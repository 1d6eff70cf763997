"""The record of each trial, and the file that keeps it from the moment that it ends."""

import json
import logging
from dataclasses import asdict, dataclass
from pathlib import Path
from typing import Any, Self

from pydantic import TypeAdapter

from boltvoice.errors import InputError
from boltvoice.evals.suite import Outcome
from boltvoice.evals.trial import Exchange
from boltvoice.models.files import move_into_place, scratch_path
from boltvoice.textfiles import read_text

logger = logging.getLogger(__name__)

VERSION = 1


@dataclass(frozen=True, slots=True)
class Answer:
    """What one request got. Times are in milliseconds, and the rest is in tokens."""

    text: str
    reasoning: str
    calls: tuple[dict[str, Any], ...]
    malformed: tuple[str, ...]
    cut_off: bool
    cached: int
    read: int
    generated: int
    first_token_ms: float | None

    @classmethod
    def of(cls, exchange: Exchange) -> Self:
        reply, usage, latency = exchange.reply, exchange.usage, exchange.first_token_ms
        calls = tuple({"name": call.name, "arguments": dict(call.arguments)} for call in reply.calls)
        said = reply.text, reply.reasoning, calls, reply.malformed, reply.cut_off
        return cls(*said, usage.cached, usage.read, usage.generated, latency and round(latency, 1))


@dataclass(frozen=True, slots=True)
class Record:
    """A trial has either `outcomes` or an `error`."""

    key: str
    suite: str
    model: str
    thinking: bool
    conversational: bool
    case: str
    category: str
    repeat: int
    outcomes: tuple[Outcome, ...] = ()
    error: str | None = None
    replies: tuple[Answer, ...] = ()
    transcript: tuple[dict[str, Any], ...] = ()
    """Messages in the shape of chat completions."""
    tools: tuple[str, ...] = ()
    seconds: float = 0.0

    @property
    def passed(self) -> bool:
        return self.error is None and all(outcome.score >= 1 for outcome in self.outcomes)


_RECORD = TypeAdapter(Record)


class Store:
    """The trials in a file of JSON lines, which are only ever added to.

    Without `resume`, an earlier file is ignored, and is set aside when the first new trial ends.
    """

    def __init__(self, path: Path, *, resume: bool) -> None:
        text = read_text(path) if resume and path.exists() else ""
        self._path = path
        self._resume = resume
        self._latest = {record.key: record for record in _read(path, text)}
        self._ready = False

    def find(self, key: str) -> Record | None:
        """Return the stored trial for this key, unless it ended in an error."""
        record = self._latest.get(key)
        return record if record and record.error is None else None

    def has_failed(self, key: str) -> bool:
        return key in self._latest and self.find(key) is None

    def add(self, record: Record) -> None:
        if not self._ready and self._path.exists():
            self._make_ready()
        self._ready = True
        with self._path.open("a", encoding="utf-8", newline="\n") as file:
            file.write(json.dumps({"version": VERSION, **asdict(record)}) + "\n")
        self._latest[record.key] = record

    def _make_ready(self) -> None:
        if not self._resume:
            self._path.replace(self._path.with_suffix(".previous.jsonl"))
            return
        # A crash may have cut the last line short, and an editor may have changed the encoding.
        clean = scratch_path(self._path, "partial")
        clean.write_text(read_text(self._path).rstrip("\n") + "\n", encoding="utf-8", newline="\n")
        move_into_place(clean, self._path)


def _read(path: Path, text: str) -> list[Record]:
    records = []
    for number, line in enumerate(text.split("\n"), 1):
        if not line.strip():
            continue
        try:
            fields = json.loads(line)
            version = fields["version"]
            if version == VERSION:
                records.append(_RECORD.validate_python(fields))
        except (ValueError, LookupError, TypeError, RecursionError):
            logger.info("%s, line %d cannot be read, so its trial is not reused.", path, number)
            continue
        if version != VERSION:
            raise InputError(
                f"{path}, line {number} is in version {version!r:.20} of its format, and this boltvoice "
                f"reads version {VERSION}. Upgrade boltvoice, or give another --out."
            )
    return records
