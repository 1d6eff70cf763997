"""The operator's log: each line has its time, its level, and the agent and conversation that it is about."""

import json
import logging
from contextvars import ContextVar
from datetime import UTC, datetime
from typing import Literal, TextIO

Level = Literal["debug", "info", "warning", "error"]
Format = Literal["text", "json"]

BARE = {"bare": True}
"""As `extra`, it leaves a line of text without its heading, for scripts that wait for `ready`."""

_subject: ContextVar[tuple[str | None, str | None]] = ContextVar("subject", default=(None, None))


def set_subject(agent: str | None, conversation: str | None) -> None:
    """Label whatever this task logs from now on, and every task and tool's thread that it starts."""
    _subject.set((agent, conversation))


def subject() -> tuple[str | None, str | None]:
    return _subject.get()


def configure(level: Level, format: Format) -> None:
    """Log to standard error. Other packages' loggers, such as a tool's own, show from warnings up."""
    logger = logging.getLogger("boltvoice")
    logging.lastResort = handler(format)
    logging.lastResort.setLevel(level.upper())
    logger.handlers = [logging.lastResort]
    logger.setLevel(level.upper())


def handler(format: Format, stream: TextIO | None = None) -> logging.Handler:
    made = logging.StreamHandler(stream)
    made.setFormatter(_Json() if format == "json" else _Text())
    return made


def _fields(record: logging.LogRecord) -> dict[str, str | None]:
    agent, conversation = subject()
    time = datetime.fromtimestamp(record.created, UTC).isoformat(timespec="milliseconds")
    return {"time": time, "level": record.levelname, "agent": agent, "conversation": conversation}


class _Text(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        # A message may quote a client. Indented, none of its lines can pass for a record of its own.
        text = "\n    ".join(super().format(record).splitlines())
        if getattr(record, "bare", False):
            return text
        fields = _fields(record)
        labels = [f"{key}={json.dumps(fields[key])}" for key in ("agent", "conversation") if fields[key]]
        return " ".join([f"{fields['time']} {fields['level']}", *labels, text])


class _Json(logging.Formatter):
    def format(self, record: logging.LogRecord) -> str:
        fields = _fields(record) | {"logger": record.name, "message": record.getMessage()}
        if record.exc_info:
            fields["traceback"] = self.formatException(record.exc_info)
        return json.dumps(fields)
