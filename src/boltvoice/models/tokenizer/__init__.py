"""Turns segments into token ids. Only a `Control` segment ever becomes a control token."""

import re
from array import array
from collections.abc import Callable, Iterable, Mapping, Sequence
from itertools import groupby
from pathlib import Path
from typing import Any, Self

import numpy as np
from gguf import TokenType

from boltvoice.chat.dialect import Control, Dialect, Segment
from boltvoice.chat.dialects import choose_dialect
from boltvoice.chat.dialects.template_check import dialect_for
from boltvoice.errors import InputError
from boltvoice.models.gguf.header import Strings, read_header
from boltvoice.models.tokenizer.bpe import Positions, merge
from boltvoice.models.tokenizer.pretokenizer import GemmaPretokenizer, Pretokenizer, SmolLMPretokenizer

_SURROGATE = re.compile("[\ud800-\udfff]")
_BYTE = re.compile("<0x[0-9A-Fa-f]{2}>")
_WORD_CACHE_BYTES = 2_000_000
_RUN_CACHE_BYTES = 4_000_000


class UnknownVocabularyError(InputError):
    """The file's vocabulary is not Gemma 4's or SmolLM2's."""


class Tokenizer:
    """Gives the ids that llama.cpp gives for ordinary text. Safe to share between threads."""

    def __init__(self, metadata: Mapping[str, Any]) -> None:
        tokens, types, merges = (
            metadata.get(f"tokenizer.ggml.{key}") for key in ("tokens", "token_type", "merges")
        )
        if not (
            isinstance(tokens, Strings)
            and isinstance(merges, Strings)
            and isinstance(types, np.ndarray)
            and len(types) == len(tokens)
        ):
            raise UnknownVocabularyError("The model has no byte-pair vocabulary. Use Gemma 4 or SmolLM2.")
        self._pretokenizer = _pretokenizer(metadata, tokens)
        self._tokens = tokens
        self._types = types.astype(np.uint8).tobytes()
        self._ids = Positions(tokens.all_encoded(), len(tokens))
        self._ranks = Positions(merges.all_encoded(), len(merges))
        self._words = _Cache(_WORD_CACHE_BYTES)
        self._runs = _Cache(_RUN_CACHE_BYTES)
        # Gemma marks its call and thought tokens as user-defined. They are control tokens all the same.
        marked = np.flatnonzero(np.isin(types, (TokenType.CONTROL, TokenType.USER_DEFINED)))
        self.control_tokens = frozenset(tokens[index] for index in marked.tolist())

    @classmethod
    def from_gguf(cls, path: Path) -> Self:
        return cls(read_header(path).metadata)

    def __len__(self) -> int:
        return len(self._tokens)

    def encode(self, segments: Iterable[Segment]) -> list[int]:
        """Return the ids of `segments`, with adjacent text joined first. Nothing is added at either end."""
        ids: list[int] = []
        for is_control, group in groupby(segments, lambda segment: isinstance(segment, Control)):
            texts = (segment.token if isinstance(segment, Control) else segment for segment in group)
            ids += map(self.token_id, texts) if is_control else self._runs.get("".join(texts), self._run)
        return ids

    def token_id(self, spelling: str) -> int:
        """Return the id of the one token that the vocabulary spells so."""
        if (found := self._ids.get(spelling.encode())) is None:
            raise InputError(f"The model's vocabulary has no token {spelling}. Use a model that has.")
        return found

    def piece(self, token_id: int) -> bytes:
        """Return a token's bytes, which may be part of a character. Control tokens are spelled out."""
        if not 0 <= token_id < len(self):
            raise InputError(f"{token_id} is not a token id: the vocabulary has {len(self):,} tokens.")
        token = self._tokens[token_id]
        match self._types[token_id]:
            case TokenType.NORMAL:
                return self._pretokenizer.to_bytes(token)
            case TokenType.BYTE if _BYTE.fullmatch(token):
                return bytes.fromhex(token[3:5])
            case _:
                return token.encode()

    def _run(self, text: str) -> Iterable[int]:
        for word in self._pretokenizer.words(_SURROGATE.sub("\ufffd", text)):
            yield from self._words.get(word, self._word)

    def _word(self, word: str) -> Iterable[int]:
        spelled = self._pretokenizer.to_symbols(word)
        # llama.cpp takes a run of Gemma's line breaks whole where the vocabulary has it.
        whole = spelled.startswith("\n") and self._ids.get(spelled.encode()) is not None
        for symbol in [spelled.encode()] if whole else merge(map(str.encode, spelled), self._ranks):
            found = self._ids.get(symbol)
            if found is not None and self._types[found] == TokenType.NORMAL:
                yield found
            else:
                yield from self._letter_by_letter(symbol.decode())

    def _letter_by_letter(self, symbol: str) -> Iterable[int]:
        for character in map(str.encode, symbol):
            found = self._ids.get(character)
            if found is not None and self._types[found] == TokenType.NORMAL:
                yield found
            else:
                # SmolLM2 has no token at all for a few control bytes. llama.cpp drops those too.
                fallback = (self._ids.get(b"<0x%02X>" % byte) for byte in character)
                yield from (each for each in fallback if each is not None)


def prompt_format(architecture: str, metadata: Mapping[str, Any]) -> tuple[Dialect, Tokenizer] | None:
    """Return the dialect and the tokenizer for a model with these GGUF keys, if they are known."""
    try:
        tokenizer = Tokenizer(metadata)
    except UnknownVocabularyError:
        return None
    if (dialect := choose_dialect(architecture, tokenizer.control_tokens)) is None:
        return None
    template = metadata.get("tokenizer.chat_template")
    return dialect_for(dialect, template if isinstance(template, str) else ""), tokenizer


class _Cache:
    """Caches the ids of texts, and is emptied when they fill about `limit` bytes."""

    _ENTRY_BYTES = 200

    def __init__(self, limit: int) -> None:
        self._limit = limit
        self._size = 0
        self._known: dict[str, Sequence[int]] = {}

    def get(self, text: str, encode: Callable[[str], Iterable[int]]) -> Sequence[int]:
        if (ids := self._known.get(text)) is not None:
            return ids
        ids = array("i", encode(text))
        size = self._ENTRY_BYTES + 2 * len(text) + ids.itemsize * len(ids)
        if size <= self._limit:
            if self._size + size > self._limit:
                self._known, self._size = {}, 0
            self._known[text] = ids
            self._size += size
        return ids


def _pretokenizer(metadata: Mapping[str, Any], tokens: Strings) -> Pretokenizer:
    match str(metadata.get("tokenizer.ggml.model")), str(metadata.get("tokenizer.ggml.pre")):
        case "gemma4", _:
            return GemmaPretokenizer(tokens)
        case "gpt2", "smollm":
            return SmolLMPretokenizer()
        case model, pre:
            raise UnknownVocabularyError(
                f"The model's vocabulary ({model}, {pre}) is not supported. Use Gemma 4 or SmolLM2."
            )
