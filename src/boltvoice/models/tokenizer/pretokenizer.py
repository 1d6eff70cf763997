"""Pre-tokenizers: how each family of vocabulary splits text into words, and maps them to BPE symbols."""

import re
import unicodedata
from collections.abc import Iterable
from typing import Protocol

from boltvoice.models.gguf.header import Strings

SPACE = "▁"


class Pretokenizer(Protocol):
    def words(self, text: str) -> Iterable[str]:
        """Split text into the pieces that no token crosses."""

    def to_symbols(self, word: str) -> str: ...

    def to_bytes(self, token: str) -> bytes:
        """Return the bytes that an ordinary token stands for."""


class GemmaPretokenizer:
    """Tokens are plain text with a mark for the space, and merges run over a whole line."""

    def __init__(self, tokens: Strings) -> None:
        # A line can be cut before a space unless some token has that character before a space. Cutting
        # changes no id, and short words are quick to merge and come again.
        mark = SPACE.encode()
        spanning = (token.decode(errors="replace") for token in tokens.all_encoded() if token.rfind(mark) > 0)
        joins = {character for token in spanning for character in re.findall(f"(?s).(?={SPACE})", token)}
        glue = re.escape("".join(joins | {SPACE, " "}))
        self._word = re.compile(f"\n+|[^\n](?:[^\n ]++|(?<=[{glue}]) )*+")

    def words(self, text: str) -> Iterable[str]:
        return self._word.findall(text)

    def to_symbols(self, word: str) -> str:
        return word.replace(" ", SPACE)

    def to_bytes(self, token: str) -> bytes:
        return token.replace(SPACE, " ").encode()


class SmolLMPretokenizer:
    """GPT-2's words with each digit on its own, and a printable character standing for each byte."""

    _WORD = re.compile(r"\d|'(?:[stmd]|re|ve|ll)| ?[A-Za-z]+| ?[^\sA-Za-z\d]+|\s+(?![^\s\d])|\s+", re.ASCII)

    def __init__(self) -> None:
        unprintable = [*range(33), *range(127, 161), 173]
        self._printable = {byte: 256 + index for index, byte in enumerate(unprintable)}
        self._bytes = {character: byte for byte, character in self._printable.items()}

    def words(self, text: str) -> Iterable[str]:
        outline = text if text.isascii() else "".join(map(_ascii_of_its_kind, text))
        return (text[match.start() : match.end()] for match in self._WORD.finditer(outline))

    def to_symbols(self, word: str) -> str:
        return word.encode().decode("latin-1").translate(self._printable)

    def to_bytes(self, token: str) -> bytes:
        return token.translate(self._bytes).encode("latin-1", errors="replace")


def _ascii_of_its_kind(character: str) -> str:
    """A stand-in that lets `re`, which has no Unicode categories, tell letters, numbers and spaces apart."""
    if character.isascii():
        return character
    return "\t" if character.isspace() else {"L": "x", "N": "0"}.get(unicodedata.category(character)[0], "!")
