"""Words and phonemes with their times, from the time that a Piper model gives each symbol."""

import unicodedata
from collections.abc import Iterable

from boltvoice.speech.audio import Span

_STRESS = "ˈˌ"


def timed_phonemes(symbols: Iterable[tuple[str, float]]) -> tuple[tuple[Span, ...], tuple[Span, ...]]:
    """Return the words, spelled in phonemes, and the phonemes. Each symbol comes with its seconds.

    The model also gives time to stress marks, length marks and spaces. It goes to the phonemes beside them.
    """
    words: list[list[Span]] = [[]]
    start = now = 0.0
    for symbol, seconds in symbols:
        now, word = now + seconds, words[-1]
        kind = unicodedata.category(symbol[0])
        if symbol in _STRESS:
            continue
        end = now - seconds / 2 if symbol == " " and word else now
        if word and kind in ("Lm", "Mn", "Zs"):
            text, began, _ = word.pop()
            word.append((text + symbol.strip(), began, end))
        elif kind[0] == "L":
            word.append((symbol, start, now))
        if word and kind[0] in "ZP":
            words.append([])
        start = end
    spelled = (("".join(text for text, *_ in word), word[0][1], word[-1][2]) for word in words if word)
    return tuple(spelled), tuple(phoneme for word in words for phoneme in word)
