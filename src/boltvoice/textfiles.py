"""Reading text files as people save them: any byte-order mark, UTF-16, and any kind of line ending."""

import codecs
import io
import json
import logging
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any

from boltvoice.errors import InputError

logger = logging.getLogger(__name__)

_MARKS = (
    (codecs.BOM_UTF32_LE, "utf-32"),  # It begins with UTF-16's mark, so it is tried first.
    (codecs.BOM_UTF32_BE, "utf-32"),
    (codecs.BOM_UTF16_LE, "utf-16"),
    (codecs.BOM_UTF16_BE, "utf-16"),
)


def read_text(path: Path) -> str:
    """The file's text, with every line ending in a line feed."""
    try:
        data = path.read_bytes()
    except OSError as error:
        raise InputError(f"{path} cannot be read: {error.strerror}.") from error
    try:
        text = data.decode(encoding_of(data))
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{path}, line {line}: this is not UTF-8 text. Save the file as UTF-8.") from error
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_jsonl(path: Path) -> Iterator[tuple[int, dict[str, Any]]]:
    """The object on each line that is not blank, with the number of its line."""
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


def arriving_lines(read: Callable[[], bytes], name: str) -> Iterator[str]:
    """Each line of a stream, trimmed, as soon as it is whole. `read` gives no bytes at the end.

    A stream cannot be refused before it is used, so bytes that are not text cost a warning.
    """
    data = read()
    decoder = codecs.getincrementaldecoder(encoding_of(data))(errors="replace")
    newlines = io.IncrementalNewlineDecoder(decoder, translate=True)
    line: list[str] = []
    warned = False
    while True:
        text = newlines.decode(data, final=not data)
        if "\ufffd" in text and not warned:
            logger.warning("%s is not all UTF-8 text, so characters were lost. Send it as UTF-8.", name)
            warned = True
        *ends, start = text.split("\n")
        for end in ends:
            yield _trimmed("".join([*line, end]))
            line = []
        line.append(start)
        if not data:
            break
        data = read()
    if any(line):
        yield _trimmed("".join(line))


def _trimmed(line: str) -> str:
    """Files that were joined end to end have a byte-order mark at each seam."""
    return line.strip().removeprefix("\ufeff").lstrip()


def encoding_of(data: bytes) -> str:
    """The codec for text that begins with these bytes."""
    for mark, encoding in _MARKS:
        if data.startswith(mark):
            return encoding
    if b"\0" in data[:2]:  # UTF-16 with no mark: the first character of these formats is ASCII.
        return "utf-16-be" if data[0] == 0 else "utf-16-le"
    return "utf-8-sig"
