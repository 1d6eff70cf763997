"""Reading text files and streams in UTF-8, UTF-16 or UTF-32, with any line ending."""

import io
import json
import logging
from collections.abc import Iterator
from pathlib import Path
from typing import Any

from boltvoice.errors import InputError

logger = logging.getLogger(__name__)


def read_text(path: Path) -> str:
    """Return the file's text, with every line ending in a line feed. Raises `InputError`."""
    try:
        with path.open("rb") as file, _as_text(file, errors="strict") as text:
            return text.read()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    except UnicodeDecodeError as error:
        line = error.object.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error


def read_jsonl(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """Yield the object on each line that is not blank, with the number of its line."""
    for number, line in enumerate(read_text(path).split("\n"), 1):
        if not (line := _trimmed(line)):
            continue
        try:
            row = json.loads(line)
        except (ValueError, RecursionError) as error:
            raise InputError(f"{path}, line {number}: this is not JSON. Put one object on a line.") from error
        if not isinstance(row, dict):
            raise InputError(f"{path}, line {number}: this is not a JSON object. Put one object on a line.")
        yield number, row


def read_lines(stream: io.BufferedReader, name: str) -> Iterator[str]:
    """Yield each line of a stream, trimmed, as soon as it is whole.

    A stream cannot be refused before it is used, so bytes that are not text cost one warning.
    """
    warned = False
    with _as_text(stream, errors="replace") as lines:
        for line in lines:
            if "\ufffd" in line and not warned:
                logger.warning("%s is not all UTF-8 text, so characters were lost. Send it as UTF-8.", name)
                warned = True
            yield _trimmed(line)


def _as_text(stream: io.BufferedReader, errors: str) -> io.TextIOWrapper:
    return io.TextIOWrapper(stream, json.detect_encoding(stream.peek(4)), errors)


def _trimmed(line: str) -> str:
    """Files that were joined end to end have a byte-order mark at each seam."""
    return line.strip().removeprefix("\ufeff").lstrip()
