"""Damaged GGUF headers, through everything that reads one before llama.cpp does."""

import io

import numpy as np
import pytest

from boltvoice.models.gguf.header import Strings, Tensor, read_header
from boltvoice.models.gguf.writer import write_gguf
from boltvoice.models.memory.footprint import footprint
from boltvoice.models.memory.machine import Gpu, Machine
from boltvoice.models.memory.plan import Wishes, longest_context, make_plan
from boltvoice.models.tokenizer import Tokenizer
from tests.fuzzing import fuzz, pytestmark  # noqa: F401

MACHINE = Machine(2**33, 2**33, Gpu("a card", 2**31))
ODD_METADATA = (
    *(0, 1, 7, 2**31, 2**32 - 1, True, 0.5, float("nan"), np.int8(-1), np.uint64(2**64 - 1), "", "gemma4"),
    *(np.zeros(0, "<i4"), np.arange(3, dtype="<i4"), np.ones(2, "<f4"), Strings.pack([]), Strings.pack("ab")),
)


@pytest.fixture(scope="module")
def miniature(synthetic_twin, tmp_path_factory):
    """The twin's header with 600 tokens and almost no weights, so that a damaged byte matters."""
    header = read_header(synthetic_twin)
    metadata = {
        key: Strings.pack(value[:600]) if isinstance(value, Strings) else value[:600]
        for key, value in header.metadata.items()
        if isinstance(value, Strings | np.ndarray)
    }
    tensors = [Tensor(each.name, (8,), each.type.F32) for each in header.tensors[:12]]
    path = tmp_path_factory.mktemp("fuzz") / "miniature.gguf"
    write_gguf(path, {**header.metadata, **metadata}, tensors, lambda _: [np.zeros(8, "<f4")])
    return path.read_bytes()


def use(metadata, tensors):
    model = footprint("The file", metadata, tensors)
    assert make_plan(model, MACHINE, Wishes()).ram > 0
    longest_context(model, MACHINE, Wishes())
    tokenizer = Tokenizer(metadata)
    tokenizer.encode(["Héllo, world.\n\n"])
    for token in range(len(tokenizer)):
        tokenizer.piece(token)


def test_damaged_bytes_are_refused_or_do_no_harm(miniature):
    def make(rng):
        reach = rng.choice((1200, len(miniature)))
        noise = (b"\0", b"\x01", b"\x09", b"\x80", b"\xff" * 4, b"\xff" * 8, rng.randbytes(2))
        return [(rng.randrange(reach), rng.choice(noise)) for _ in range(rng.randint(1, 3))]

    def check(damage):
        file = io.BytesIO(miniature)
        for place, noise in damage:
            file.seek(place)
            file.write(noise)
        header = read_header(file)
        use(header.metadata, header.tensors)

    fuzz(150, make, check)


def test_a_byte_token_that_names_no_byte_is_spelled_out(miniature):
    header = read_header(io.BytesIO(miniature.replace(b"<0x41>", b"<0x?1>")))
    tokenizer = Tokenizer(header.metadata)
    assert tokenizer.piece(tokenizer.token_id("<0x?1>")) == b"<0x?1>"


def test_a_value_of_any_type_under_any_key_is_refused_or_does_no_harm(miniature):
    header = read_header(io.BytesIO(miniature))

    def make(rng):
        return {key: rng.choice(ODD_METADATA) for key in rng.sample(list(header.metadata), rng.randint(1, 3))}

    fuzz(150, make, lambda changes: use({**header.metadata, **changes}, header.tensors))
