"""Cuts a streamed reply into normalized chunks for TTS, each with its span in the reply."""

import re
from collections.abc import Mapping
from dataclasses import dataclass, field
from itertools import accumulate, pairwise
from typing import NamedTuple

from boltvoice.speech.text.boundaries import MARKS, Boundary, classify, safe_gap
from boltvoice.speech.text.lexicons import primary_language
from boltvoice.speech.text.markup import MarkupFilter
from boltvoice.speech.text.normalization import Term, terms
from boltvoice.speech.text.pronunciations import pronunciation_rules
from boltvoice.speech.text.rules.patterns import IDEOGRAPHS

_CLAUSE_WORDS = 3  # After the first chunk, a shorter clause waits for the next: a list is not said in pieces.
_LONGEST = 240  # Characters. Text without punctuation is cut here, which bounds both the wait and the work.
_CONTEXT = 80  # Characters of the sentence so far that may decide how the next chunk is read.
_ITEM_NUMBER = re.compile(r"\d\d?\.")


class Word(NamedTuple):
    """A word of the reply."""

    said: str
    end: int
    """Its end in the reply."""
    share: float
    """An estimate of the share of the chunk's sound that has played at its end."""


@dataclass(frozen=True, slots=True)
class Chunk:
    """`text` is what to say for `reply[start:end]`."""

    text: str
    start: int
    end: int
    words: tuple[Word, ...] = field(default=(), repr=False, compare=False)

    def heard(self, fraction: float) -> int:
        """Return the offset in the reply after the last whole word played, at `fraction` of the playback."""
        if fraction >= 1:
            return self.end
        return max((word.end for word in self.words if word.share <= fraction), default=self.start)


class Chunker:
    """Chunks one reply. `feed` and `finish` give the same chunks however the reply is split."""

    def __init__(self, language: str = "en", pronunciations: Mapping[str, str] | None = None) -> None:
        self._own_rules = pronunciation_rules(pronunciations or {})
        self._language = primary_language(language)
        self._markup = MarkupFilter()
        self._text = ""  # Free of markup, and not yet in a chunk.
        self._offsets: list[int] = []  # Where each of its characters stands in the reply.
        self._judged = 0
        self._context = ""  # The end of what has been cut, if its sentence goes on.
        self._starts_line = True
        self._has_spoken = False

    def feed(self, text: str) -> list[Chunk]:
        """Return the chunks that `text` completes: the first clause at once, then clauses and sentences."""
        return self._read(self._markup.feed(text))

    def finish(self) -> list[Chunk]:
        """Return the chunks that are left at the end of the reply."""
        ready = self._read(self._markup.feed("", final=True))
        return ready + self._read([("\n", self._offsets[-1])]) if self._text else ready

    def hurry(self, min_words: int) -> Chunk | None:
        """The whole words held so far, up to the last safe cut, if that is at least `min_words` of them.

        For when the speaker would otherwise be silent. A word is whole once a space has followed it.
        """
        gap = safe_gap(self._text, self._language)
        return self._cut(gap) if gap and len(self._text[:gap].split()) >= min_words else None

    def _read(self, characters: list[tuple[str, int]]) -> list[Chunk]:
        ready = []
        for character, offset in characters:
            if character == " " and self._text[-1:] in ("", " "):
                continue
            self._text += character
            self._offsets.append(offset)
            while length := self._next_cut():
                if chunk := self._cut(length):
                    ready.append(chunk)
        return ready

    def _next_cut(self) -> int:
        """Return the length of the chunk that is ready, or 0."""
        text = self._text
        for at in range(self._judged, len(text)):
            verdict = classify(text, at, self._language) if text[at] in MARKS else Boundary.NONE
            if verdict is Boundary.UNDECIDED:
                break
            self._judged = at + 1
            if verdict is Boundary.SENTENCE and not (
                self._starts_line and _ITEM_NUMBER.fullmatch(text[: at + 1])
            ):
                return at + 1
            if verdict is Boundary.CLAUSE and (
                not self._has_spoken or _word_count(text[:at]) >= _CLAUSE_WORDS
            ):
                return at + 1
        if len(text) >= _LONGEST:
            return safe_gap(text, self._language) or text.rfind(" ") + 1 or len(text)
        return 0

    def _cut(self, length: int) -> Chunk | None:
        text, offsets = self._text[:length], self._offsets[:length]
        self._text = self._text[length:].lstrip(" ")
        del self._offsets[: len(self._offsets) - len(self._text)]
        self._judged, self._starts_line = 0, text.endswith("\n")
        found = terms(text, self._language, self._context, self._own_rules)
        so_far = (self._context + text).rstrip(" ")[-_CONTEXT:]
        goes_on = so_far[-1:].isalpha() or so_far.rstrip().endswith((":", "："))
        self._context = (so_far if self._starts_line else f"{so_far} ") if goes_on else ""
        if not found:
            return None
        self._has_spoken = True
        said = _joined(found)
        # A heading or an item needs the pause of its line's end.
        if self._starts_line and said[-1] not in MARKS:
            said += "."
        end = offsets[len(text.rstrip()) - 1] + 1
        return Chunk(said, offsets[0], end, _words(found, text, offsets))


def chunks(text: str, language: str = "en", pronunciations: Mapping[str, str] | None = None) -> list[Chunk]:
    """Return the chunks of a whole text."""
    chunker = Chunker(language, pronunciations)
    return chunker.feed(text) + chunker.finish()


def _joined(found: list[Term]) -> str:
    said = found[0].said
    for before, term in pairwise(found):
        touching = before.verbatim and term.verbatim and before.end == term.start
        said += term.said if touching else f" {term.said}"
    return said


def _words(found: list[Term], text: str, offsets: list[int]) -> tuple[Word, ...]:
    """Estimates each word's time from the length of what is said for it."""
    lengths = [len(term.said) + 4 * sum(map(str.isdigit, term.said)) + 1 for term in found]
    pauses = [0 if term.said[-1].isalnum() else 2 for term in found]
    elapsed = list(accumulate(map(sum, zip(lengths, pauses, strict=True))))
    words, first = [], 0
    for index, term in enumerate(found):
        if not re.match(rf"[^\W{IDEOGRAPHS}]", text[term.end :]):
            share = (elapsed[index] - pauses[index]) / elapsed[-1]
            words.append(Word(_joined(found[first : index + 1]), offsets[term.end - 1] + 1, share))
            first = index + 1
    return tuple(words)


def _word_count(text: str) -> int:
    return len(re.findall(rf"[{IDEOGRAPHS}]|[^\s{IDEOGRAPHS}]+", text))
