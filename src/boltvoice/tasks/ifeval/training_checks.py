"""The 29 instructions that IFBench (Pyatkin et al., 2025) adds for training, which NeMo Gym's rows use.

These give rewards and no published score, so they follow the prompts' wording where the originals do not:
"a" is no palindrome here, and a comma is no word.
"""

import re
from collections.abc import Callable, Mapping
from functools import partial
from itertools import pairwise

from pydantic import NonNegativeInt, PositiveInt

from boltvoice.tasks.ifeval.checks import CHECKS
from boltvoice.tasks.ifeval.language import sentences
from boltvoice.tasks.ifeval.terms import Phrase, Relation, divided, holds, occurrences


def _words(text: str) -> list[str]:
    return re.findall(r"[^\W_]+(?:['’-][^\W_]+)*", text.lower())


def _copies(text: str, prompt_to_repeat: Phrase) -> bool:
    return text.strip().lower() == prompt_to_repeat.lower()


def _copies_often(text: str, prompt_to_repeat: Phrase, N: PositiveInt) -> bool:
    return divided(text.lower(), "******") == [prompt_to_repeat.lower()] * N


def _copies_span(text: str, prompt_to_repeat: str, n_start: NonNegativeInt, n_end: NonNegativeInt) -> bool:
    """The prompt includes the character at `n_end` and the original check does not, so either passes."""
    return any(_copies(text, prompt_to_repeat[n_start:end].strip()) for end in (n_end, n_end + 1))


def _varies_phrase(text: str, phrase: Phrase, small_n: PositiveInt) -> bool:
    wanted, words = _words(phrase), _words(text)
    runs = zip(*(words[start:] for start in range(len(wanted))), strict=False)
    changed = ([at for at, word in enumerate(run) if word != wanted[at]] for run in runs)
    return sum(len(places) == 1 and 0 < places[0] < len(wanted) - 1 for places in changed) == small_n


def _has_shape(text: str, n_sent: PositiveInt, n_words: PositiveInt) -> bool:
    paragraphs = divided(text.replace("* * *", "***"), "***")
    shape = [[len(_words(sentence)) for sentence in sentences(paragraph)] for paragraph in paragraphs]
    return shape == [[n_words] * n_sent] * 3


def _once_and_twice(text: str, keyword1: Phrase, keyword2: Phrase) -> bool:
    return (occurrences(text, keyword1), occurrences(text, keyword2)) == (1, 2)


def _repeats_no_word(text: str) -> bool:
    return len(words := _words(text)) == len(set(words))


def _few_lower_case_words(text: str, N: NonNegativeInt) -> bool:
    return len(re.findall(r"\b[a-z]+\b", text)) <= N


def _letter_total(text: str, relation: Relation, N: NonNegativeInt) -> bool:
    return holds(sum(map(str.isalpha, text)), relation, N)


def _wraps_pairs(text: str) -> bool:
    """The last may be a single word."""
    pieces = [len(_words(piece)) for piece in re.split(r"<<([^<>]*)>>", text)]
    outside, inside = pieces[::2], pieces[1::2]
    return not any(outside) and 2 in inside and set(inside[:-1]) <= {2} and inside[-1] in (1, 2)


def _brackets_words(text: str) -> bool:
    return all(word.startswith("[") and word.endswith("]") for word in text.split())


def _hyphenates_sentences(text: str) -> bool:
    return bool(re.search(r"[.!?]-\w", text)) and not re.search(r"[.!?]-?\s", text.strip())


def _opens_with(text: str, first_word: Phrase) -> bool:
    return _words(text)[:1] == [first_word.lower()]


def _each_opens_with(text: str, first_word: Phrase) -> bool:
    return all(_opens_with(sentence, first_word) for sentence in sentences(text))


def _closes_with(text: str, last_word: Phrase) -> bool:
    return _words(text)[-1:] == [last_word.lower()]


def _each_closes_with(text: str, last_word: Phrase) -> bool:
    return all(_closes_with(sentence, last_word) for sentence in sentences(text))


def _closes_as_it_opens(text: str) -> bool:
    words = _words(text)
    return len(words) > 1 and words[0] == words[-1] and text.rstrip()[-1].isalnum()


def _avoids_word(text: str, keyword: Phrase) -> bool:
    return not re.search(rf"(?<!\w){re.escape(keyword)}(?!\w)", text, re.IGNORECASE)


def _has_word_once(text: str, keyword: Phrase) -> bool:
    return occurrences(text, keyword) == 1


def _has_word_at(text: str, keyword: Phrase, n: PositiveInt, m: PositiveInt) -> bool:
    return _words("".join(sentences(text)[n - 1 : n]))[m - 1 : m] == [keyword.lower()]


def _skips_next_letter(text: str) -> bool:
    return all(ord(second[0]) - ord(first[0]) != 1 for first, second in pairwise(_words(text)))


def _has_palindrome(text: str) -> bool:
    return any(len(word) > 2 and word == word[::-1] for word in _words(text))


def _has_two_parts(divider: str, text: str) -> bool:
    return len(divided(text, divider)) == 2


def _lacks(mark: str, text: str) -> bool:
    return mark not in text


TRAINING_CHECKS: Mapping[str, Callable[..., bool]] = {
    "copy:copy": _copies,
    "copy:copying_multiple": _copies_often,
    "copy:copying_simple": _copies,
    "copy:repeat_phrase": _varies_phrase,
    "count:count_increment_word": _once_and_twice,
    "count:count_unique": _repeats_no_word,
    "count:counting_composition": _has_shape,
    "count:lowercase_counting": _few_lower_case_words,
    "detectable_format:bigram_wrapping": _wraps_pairs,
    "detectable_format:sentence_hyphens": _hyphenates_sentences,
    "detectable_format:square_brackets": _brackets_words,
    "first_word:first_word_answer": _opens_with,
    "first_word:first_word_sent": _each_opens_with,
    "keywords:exclude_word_harder": _avoids_word,
    "keywords:keyword_specific_position": _has_word_at,
    "keywords:no_adjacent_consecutive": _skips_next_letter,
    "keywords:palindrome": _has_palindrome,
    "keywords:start_end": _closes_as_it_opens,
    "keywords:word_count_different_numbers": CHECKS["keywords:frequency"],
    "keywords:word_once": _has_word_once,
    "last_word:last_word_answer": _closes_with,
    "last_word:last_word_sent": _each_closes_with,
    "letters:letter_counting": _letter_total,
    "letters:letter_counting2": CHECKS["keywords:letter_frequency"],
    "new:copy_span_idx": _copies_span,
    "paragraphs:paragraphs": partial(_has_two_parts, "***"),
    "paragraphs:paragraphs2": partial(_has_two_parts, "\n\n"),
    "punctuation:punctuation_dot": partial(_lacks, "."),
    "punctuation:punctuation_exclamation": partial(_lacks, "!"),
}
