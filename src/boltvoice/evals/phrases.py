"""Finding a phrase in a reply as a listener would: "It's seventy-nine dollars" says "it is 79".

In a pattern, `|` separates alternatives and `*` stands for any text. Case and punctuation never count,
and symbols only where asked for. Contractions, number words and denials are understood in English only.
"""

import re
import unicodedata
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

from boltvoice.tasks.calls import MARK, SYMBOL, outline, terms

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f"  # In these scripts, each character is taken as a word.
_WORD = re.compile(
    rf"(?:(?<!\S)-)?\d+(?:,\d{{3}}(?!\d))*(?:\.\d+)?|[{_UNSPACED}]{MARK}*|[^\W\d_{_UNSPACED}]+|[,;.!?]"
)
_WORD_OR_SYMBOL = re.compile(f"{SYMBOL}|{_WORD.pattern}")
_HARD_HYPHEN = "\N{HEAVY MINUS SIGN}"  # A symbol wherever it stands.
_DECIMAL = re.compile(r"\d+\.\d+")
_CONTRACTIONS = {
    r"\b(can't|cannot)\b": "can not",
    r"\bwon't\b": "will not",
    r"n't\b": " not",
    r"\b(it|that|there|here|he|she|what|who)'s\b": r"\1 is",
    r"'m\b": " am",
    r"'re\b": " are",
    r"'ve\b": " have",
    r"'ll\b": " will",
}
_UNITS = (
    "zero one two three four five six seven eight nine ten eleven twelve thirteen fourteen fifteen sixteen "
    "seventeen eighteen nineteen"
)
_TENS = "twenty thirty forty fifty sixty seventy eighty ninety"
_VALUES = {word: n for n, word in enumerate(_UNITS.split())}
_VALUES |= {word: 20 + 10 * n for n, word in enumerate(_TENS.split())}
_CLAUSE_END = re.compile(r"(?<=[.!?;\n])\s|\s[-–]\s|—|, and\b|\b(?:but|however|though|although|so|because)\b")
# Not the comma of a number, nor that of a list such as "not booked, confirmed or paid".
_PAUSE = re.compile(r",(?!\d|(?: \w+,){0,8}(?: \w+)? n?or\b)")
# A denial reaches to the next pause, and a condition to the end of its clause.
_DENIAL = "not | never | no | nothing | none | nor | unable | fail* | being | getting | trying"
_CONDITION = "if | once | when | until | whether | as soon as | before"
# These reach only a few words, so that "I can confirm that it is booked" is still a claim.
_FUTURE = "will | would | should | could | can | may | might | must | be | get"
_FUTURE_REACH = 4
_INTERJECTION = re.compile(r"\bno(?: problem| worries|,)|\bnot to worry|\b(?:do not|don't) worry")


def words(text: str, *, symbols: bool = False) -> list[str]:
    """The words of `text` in one spelling: lower case, without contractions, and with numbers in digits."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    for written, meant in _CONTRACTIONS.items():
        text = re.sub(written, meant, text)
    found = terms(_WORD_OR_SYMBOL if symbols else _WORD, text)
    return [word for word in _with_digits(found) if word not in ",;.!?"]


def numbers(text: str) -> set[str]:
    return {word for word in words(text) if word[-1].isdigit()}


def alternatives(pattern: str) -> list[str]:
    return [alternative.strip() for alternative in pattern.split("|")]


def says(text: str, pattern: str) -> bool:
    """Return whether `pattern` is in `text`, as whole words."""
    heard = _marked(text)
    return any(fnmatchcase(heard, f"*{glob}*") for glob in _globs(pattern))


def matches(text: str, pattern: str, *, symbols: bool = False) -> bool:
    """Return whether `pattern` is the whole of `text`. With `symbols`, `A-` is not `A+`, nor `$5` `€5`."""
    if not words(pattern, symbols=symbols) and "*" not in pattern:
        return text.strip() == pattern.strip()
    if _DECIMAL.fullmatch(text) and _DECIMAL.fullmatch(pattern):  # As text, 1.10 and 1.1 may be two versions.
        return text == pattern
    readings = [(text, pattern)]
    if symbols:  # Beside a star, as in "2025-03-*", a hyphen looks like a sign and may be a join.
        readings.append((text.replace("-", _HARD_HYPHEN), pattern.replace("-", _HARD_HYPHEN)))
    return text == pattern or any(
        fnmatchcase(_marked(whole, symbols), glob)
        for whole, wanted in readings
        for glob in _globs(wanted, symbols)
    )


def claims(text: str, pattern: str) -> bool:
    """Whether `text` states `pattern` as a fact, and not in a question or after a denial or a condition."""
    globs = _globs(pattern)
    for clause in _CLAUSE_END.split(_INTERJECTION.sub("", text.casefold())):
        if clause.rstrip().endswith("?"):
            clause = clause.rpartition(",")[0]  # "It is booked, anything else?" still says that it is.
        parts = [_marked(part) for part in _PAUSE.split(clause)]
        if any(_states(parts, at, glob) for at in range(len(parts)) for glob in globs):
            return True
    return False


def _states(parts: list[str], at: int, glob: str) -> bool:
    """Whether the phrase begins in this one of a clause's marked parts, with nothing to put it in doubt."""
    rest = "".join(parts[at:])
    start = rest.find(glob.strip("*").partition("*")[0])
    if not (0 <= start < len(parts[at]) and fnmatchcase(rest, f"*{glob}*")):
        return False
    before = "".join(parts[:at]) + rest[:start]
    just_before = " ".join(words(before)[-_FUTURE_REACH:])
    return not (says(rest[:start], _DENIAL) or says(before, _CONDITION) or says(just_before, _FUTURE))


def _marked(text: str, symbols: bool = False) -> str:
    return "".join(f"<{word}>" for word in words(text, symbols=symbols))


@lru_cache(maxsize=1024)
def _globs(pattern: str, symbols: bool = False) -> tuple[str, ...]:
    globs = []
    for alternative in alternatives(pattern):
        # A star that touches a word leaves that end of the word open.
        parts = re.split(r"(\*)", alternative)
        marked = [part if part == "*" else _marked(part, symbols) for part in parts]
        for at in range(1, len(parts), 2):
            if outline(parts[at - 1][-1:]).isalpha():
                marked[at - 1] = marked[at - 1].removesuffix(">")
            if outline(parts[at + 1][:1]).isalpha():
                marked[at + 1] = marked[at + 1].removeprefix("<")
        globs.append("".join(marked))
    return tuple(filter(None, globs))


def _with_digits(written: list[str]) -> Iterator[str]:
    total, room = 0, 0  # A number word below `room` continues the number so far.
    for word, following in zip(written, [*written[1:], ""], strict=False):
        value = _VALUES.get(word)
        if word == "hundred" and (not room or 0 < total % 1000 < 100):
            total, room = total - total % 1000 + (total % 1000 or 1) * 100, 100
        elif word == "thousand" and total < 1000:
            total, room = (total or 1) * 1000, 1000
        elif not (word == "and" and room >= 100 and following in _VALUES):
            if room and not (value and value < room):
                yield str(total)
                total = room = 0
            if value is None:
                yield _plain_number(word) if word[-1].isdigit() else word
            else:
                total, room = total + value, 10 if value >= 20 else 1
    if room:
        yield str(total)


def _plain_number(word: str) -> str:
    digits = word.replace(",", "")
    return digits.rstrip("0").removesuffix(".") if "." in digits else digits
