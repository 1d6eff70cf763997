import contextlib
import io
import struct

import numpy as np
import pytest
from gguf import GGUFReader
from hypothesis import given
from hypothesis import strategies as st

from boltvoice.errors import InputError
from boltvoice.models.gguf.header import read_header
from boltvoice.models.gguf.writer import write_gguf


def test_it_reads_what_the_reference_reader_reads(synthetic_twin):
    header, reference = read_header(synthetic_twin), GGUFReader(synthetic_twin)
    assert (header.architecture, header.chat_template) == ("gemma4", None)
    for key, value in header.metadata.items():
        expected = reference.fields[key].contents()
        assert (list(value) if isinstance(expected, list) else value) == expected
    assert [(t.name, t.shape, t.type, t.size, header.offsets[t.name]) for t in header.tensors] == [
        (t.name, tuple(t.shape), t.tensor_type, t.n_bytes, t.data_offset) for t in reference.tensors
    ]


def test_a_file_written_from_its_own_header_is_the_same(synthetic_twin, tmp_path):
    header = read_header(synthetic_twin)

    def data(tensor):
        yield np.fromfile(synthetic_twin, np.uint8, tensor.size, offset=header.offsets[tensor.name])

    write_gguf(tmp_path / "copy", header.metadata, header.tensors, data)
    assert (tmp_path / "copy").read_bytes() == synthetic_twin.read_bytes()


@given(share=st.floats(0.0001, 0.9999))
def test_a_file_cut_anywhere_is_refused(synthetic_twin, share):
    whole = synthetic_twin.read_bytes()
    with pytest.raises(InputError, match="cut off"):
        read_header(io.BytesIO(whole[: int(len(whole) * share)]))


@given(at=st.integers(0, 1500), noise=st.binary(min_size=1, max_size=8))
def test_damage_is_an_input_error_or_goes_unnoticed(synthetic_twin, at, noise):
    damaged = io.BytesIO(synthetic_twin.read_bytes())
    damaged.seek(at)
    damaged.write(noise)
    with contextlib.suppress(InputError):
        assert len(read_header(damaged).tensors) <= 2**16


@pytest.mark.parametrize(
    ("content", "message"),
    [
        (b"", "not a GGUF"),
        (b"<html>Sign in</html>", "not a GGUF"),
        (b"GGUF" + struct.pack("<IQQ", 9, 0, 0), "version 9"),
        (b"GGUF" + struct.pack("<IQQ", 3, 2**60, 0), "damaged"),
        (b"GGUF" + struct.pack("<IQQQ", 3, 0, 1, 2**60), "damaged"),
        (b"GGUF" + struct.pack("<IQQQIIQ", 3, 0, 1, 0, 9, 8, 2**60), "damaged"),
        (b"GGUF" + struct.pack("<IQQQIIQ", 3, 0, 1, 0, 9, 6, 2**60), "damaged"),
        (b"GGUF" + struct.pack("<IQQQIQIQ", 3, 1, 0, 0, 1, 2**60, 0, 0), "cut off"),
    ],
)
def test_an_absurd_header_is_refused(content, message):
    with pytest.raises(InputError, match=message):
        read_header(io.BytesIO(content))


@pytest.mark.parametrize("name", ["absent.gguf", "."])
def test_a_missing_file_or_a_folder_is_refused(tmp_path, name):
    with pytest.raises(InputError, match="no file"):
        read_header(tmp_path / name)
