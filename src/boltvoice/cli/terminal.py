"""Writing to the terminal. Results go to standard output, and everything else to standard error."""

import contextlib
import io
import json
import logging
import sys
from collections.abc import Iterator
from typing import TextIO

import typer

from boltvoice.errors import InputError

_kept_for_json: list[TextIO] = []


class _Notices(logging.Handler):
    """Shows the library's log: a warning is a prominent line, and progress a plain one."""

    def emit(self, record: logging.LogRecord) -> None:
        prominent = record.levelno >= logging.WARNING
        typer.secho(record.getMessage(), err=True, fg="yellow" if prominent else None, bold=prominent)


def prepare_terminal() -> None:
    """Show notices, and make pipes UTF-8 whatever the system's default encoding is."""
    for stream in (sys.stdout, sys.stderr):
        if isinstance(stream, io.TextIOWrapper) and not stream.isatty():
            stream.reconfigure(encoding="utf-8", errors="replace")
    logger = logging.getLogger("boltvoice")
    logger.handlers = [_Notices()]
    logger.setLevel(logging.INFO)
    logger.propagate = False


def show_error(message: str) -> None:
    typer.secho(f"Error: {message}", err=True, fg="red")


def exit_status(error: BaseException) -> int:
    """2 for a user's mistake, and 1 for a failure at run time."""
    return 2 if isinstance(error, InputError) else 1


@contextlib.contextmanager
def only_json_on_stdout() -> Iterator[None]:
    """Whatever else is printed, as by a user's tool, goes to standard error."""
    _kept_for_json.append(sys.stdout)
    try:
        with contextlib.redirect_stdout(sys.stderr):
            yield
    finally:
        _kept_for_json.pop()


def show_json(value: object) -> None:
    print(json.dumps(value, ensure_ascii=False), file=next(iter(_kept_for_json), sys.stdout), flush=True)
