"""Damaged replies, on their way to a voice."""

from itertools import pairwise

import pytest

from boltvoice.speech.text.chunker import Chunker, chunks
from tests.data import cases
from tests.fuzzing import fuzz, in_pieces, mutated_text, pytestmark  # noqa: F401

REPLIES = [case.values[0]["text"] for case in cases("text-cases.jsonl")]
FRAGMENTS = (
    *(
        "$",
        "€",
        "%",
        "°C",
        "° C",
        " km/h",
        "k",
        " Mio.",
        "0s",
        "st",
        "ème",
        " Uhr",
        "h",
        "pm",
        "v",
        "x",
        "No.",
    ),
    *(
        "0",
        "00",
        "1",
        "12",
        "1999",
        "999999999",
        ",000",
        ".000",
        " 000",
        "/0",
        "-",
        ":",
        "½",
        "٣",
        "2026-01-31",
    ),
    *(
        "Dr.",
        "St.",
        "z. B.",
        "e. g.",
        "May ",
        "Sept. ",
        " mai",
        " März",
        "der ",
        "in ",
        "+1 ",
        "a@b.c",
        "www.",
    ),
    *(
        "*",
        "**",
        "_",
        "`",
        "```",
        "#",
        "](",
        "&#0;",
        "&#x110000;",
        "&#55357;",
        "&amp;",
        "<b>",
        "<think>",
        "<|",
    ),
    *"[]()<>!?.,;…—=&\n ",
)


@pytest.mark.parametrize("language", ["en", "fr", "de", "es"])
def test_a_damaged_reply_gives_the_same_ordered_chunks_in_pieces(language):
    def make(rng):
        text = rng.choice([rng.choice(REPLIES), "".join(rng.choices(FRAGMENTS, k=8))])
        return in_pieces(rng, mutated_text(rng, text, FRAGMENTS))

    def check(pieces):
        text, chunker = "".join(pieces), Chunker(language)
        found = [chunk for piece in pieces for chunk in chunker.feed(piece)] + chunker.finish()
        assert found == chunks(text, language)
        assert all(before.end <= after.start for before, after in pairwise(found))
        for chunk in found:
            assert chunk.text.encode().strip()
            assert 0 <= chunk.start <= chunk.heard(0.5) <= chunk.end <= len(text)

    fuzz(60, make, check)
