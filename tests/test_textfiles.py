import io

import pytest

from boltvoice import InputError
from boltvoice.textfiles import read_jsonl, read_lines

ENCODINGS = ["utf-8", "utf-8-sig", "utf-16", "utf-16-le", "utf-16-be", "utf-32"]


class Pipe(io.RawIOBase):
    """Gives one block for each read."""

    def __init__(self, blocks):
        self._blocks = iter(blocks)

    def readable(self):
        return True

    def readinto(self, buffer):
        block = next(self._blocks, b"")
        buffer[: len(block)] = block
        return len(block)


def lines_of(*blocks):
    return list(read_lines(io.BufferedReader(Pipe(blocks)), "The pipe"))


@pytest.mark.parametrize("newline", ["\n", "\r\n", "\r"], ids=repr)
@pytest.mark.parametrize("encoding", ENCODINGS)
def test_a_file_or_a_stream_reads_the_same_however_it_was_saved(tmp_path, encoding, newline):
    lines = ['{"a": "café\u2028😀"}', "", '{"b": 2}']
    data = newline.join(lines).encode(encoding)
    (tmp_path / "mes données.JSONL").write_bytes(data)
    assert list(read_jsonl(tmp_path / "mes données.JSONL")) == [(1, {"a": "café\u2028😀"}), (3, {"b": 2})]
    assert lines_of(data) == lines_of(data[:4], *(bytes([byte]) for byte in data[4:])) == lines


def test_a_line_is_given_before_the_next_is_asked_for():
    blocks = iter([b"one\ntw", b"o\n"])
    assert next(read_lines(io.BufferedReader(Pipe(blocks)), "The pipe")) == "one"
    assert list(blocks) == [b"o\n"]


def test_a_legacy_encoding_is_refused_in_a_file_and_warned_of_in_a_stream(tmp_path, caplog):
    (tmp_path / "old.jsonl").write_bytes(data := '{}\n{"a": "café"}\n'.encode("cp1252"))
    with pytest.raises(InputError, match="line 2: this is not UTF-8"):
        list(read_jsonl(tmp_path / "old.jsonl"))
    assert lines_of(data, data) == ["{}", '{"a": "caf\ufffd"}'] * 2
    assert caplog.text.count("The pipe is not all UTF-8") == 1
