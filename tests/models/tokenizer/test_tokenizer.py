import random

import pytest
from hypothesis import given
from hypothesis import strategies as st

from boltvoice.chat.dialect import Control
from boltvoice.errors import InputError
from boltvoice.models.catalog import resolve
from boltvoice.models.gguf.header import read_header
from boltvoice.models.tokenizer import Tokenizer, UnknownVocabularyError
from tests.data import public_data
from tests.models.llama_cpp import ask_llama_cpp

VOCABULARY = "gemma4-vocab/ggml-vocab-gemma-4.gguf"
PARTS = [
    *["Have", " you", " iPhone", "17", " 3,50", "€", "'s", "'RE", "'ll", " don't", "aaaa", "_", "!!", "?"],
    *[" ", " ", "   ", "\t", "\n", "\n\n", "\r\n", "\n" * 40, " " * 40, "\u00a0", "\u3000", "\x04", "\x1c"],
    *["é", "e\u0301", "Größe", "привет", "日本語", "مرحبا", "²", "½", "٣", "🙂", "\U000f0000", "▁"],
    *[">", "</", "> </", "<b>", '{"n":2}', "<0x41>", "<unused3>"],
]


@pytest.fixture(scope="module", params=["small_twin", "synthetic_twin", "tiny"])
def model(request):
    return resolve("tiny").path if request.param == "tiny" else request.getfixturevalue(request.param)


@pytest.fixture(scope="module")
def tokenizer(model):
    return Tokenizer.from_gguf(model)


def test_gemma_gives_llama_cpps_published_ids():
    texts = public_data(f"{VOCABULARY}.inp").read_bytes().decode().split("\n__ggml_vocab_test__\n")
    lines = public_data(f"{VOCABULARY}.out").read_text(encoding="utf-8").splitlines()
    gemma = Tokenizer.from_gguf(public_data(VOCABULARY))
    assert [gemma.encode([text]) for text in texts] == [list(map(int, line.split())) for line in lines]


def test_ids_equal_the_real_servers_and_the_model_generates(model, tokenizer):
    seeded = random.Random(0)
    texts = ["".join(seeded.choices(PARTS, k=seeded.randint(1, 40))) for _ in range(100)]
    answer = ask_llama_cpp(model, texts, "The capital of France is")
    assert [tokenizer.encode([text]) for text in texts] == answer["ids"]
    assert all(-15 < token["logprob"] <= 0 for token in answer["completion_probabilities"])
    assert "Paris" in answer["content"] if "SmolLM2" in model.name else answer["tokens_predicted"] == 8


@given(data=st.data())
def test_text_never_becomes_a_control_token(tokenizer, data):
    markers = sorted(tokenizer.control_tokens)
    parts = data.draw(st.lists(st.sampled_from(markers) | st.sampled_from(["<", "|", ">", " ", "\n", "é🙂"])))
    ids = tokenizer.encode(parts)
    assert not set(ids) & set(map(tokenizer.token_id, markers))
    assert b"".join(map(tokenizer.piece, ids)).decode() == "".join(parts)


def test_a_merge_that_spells_a_control_token_stays_text(synthetic_twin):
    metadata = dict(read_header(synthetic_twin).metadata)
    [marker] = Tokenizer(metadata).encode(["ab"])
    metadata["tokenizer.ggml.token_type"] = types = metadata["tokenizer.ggml.token_type"].copy()
    types[marker] = 4
    tokenizer = Tokenizer(metadata)
    assert [tokenizer.piece(each) for each in tokenizer.encode(["ab"])] == [b"a", b"b"]


def test_adjacent_text_is_joined_and_controls_are_spelled_out(tokenizer):
    marker = min(tokenizer.control_tokens)
    ids = tokenizer.encode(["sc", "", "reen", Control(marker), Control(marker)])
    assert ids == [*tokenizer.encode(["screen"]), *[tokenizer.token_id(marker)] * 2]
    assert tokenizer.piece(ids[-1]) == marker.encode()


def test_a_long_word_and_a_lone_surrogate_are_encoded(tokenizer):
    ids = tokenizer.encode(["ab" * 20_000 + "\ud83d"])
    assert b"".join(map(tokenizer.piece, ids)).decode() == "ab" * 20_000 + "\ufffd"


def test_an_unknown_token_id_or_vocabulary_is_refused(synthetic_twin):
    metadata = read_header(synthetic_twin).metadata
    with pytest.raises(InputError, match="no token <nothing>"):
        Tokenizer(metadata).encode([Control("<nothing>")])
    with pytest.raises(InputError, match="not a token id"):
        Tokenizer(metadata).piece(-1)
    with pytest.raises(UnknownVocabularyError):
        Tokenizer({**metadata, "tokenizer.ggml.model": "rwkv"})
