"""Finding a phrase in a reply as a listener would: "It's seventy-nine dollars" says "it is 79".

In a pattern, `|` separates alternatives and `*` stands for any text. Case and punctuation never count.
Contractions, number words and denials are understood in English only.
"""

import re
import unicodedata
from collections.abc import Iterator
from fnmatch import fnmatchcase
from functools import lru_cache

_UNSPACED = "\u3040-\u30ff\u3400-\u9fff\u0e00-\u0e7f"  # In these scripts, each character is taken as a word.
_WORD = re.compile(
    rf"(?:(?<!\S)-)?\d+(?:,\d{{3}}(?!\d))*(?:\.\d+)?|[{_UNSPACED}]|[^\W\d_{_UNSPACED}]+|[,;.!?]"
)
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
_DOUBT = (
    "not | never | no | nothing | none | nor | unable | fail* | if | once | when | until | whether | "
    "as soon as | before | being | getting | trying"
)
# These reach only a few words, so that "I can confirm that it is booked" is still a claim.
_FUTURE = "will | would | should | could | can | may | might | must | be | get"
_FUTURE_REACH = 4
_INTERJECTION = re.compile(r"\bno(?: problem| worries|,)|\bnot to worry|\b(?:do not|don't) worry")


def words(text: str) -> list[str]:
    """The words of `text` in one spelling: lower case, without contractions, and with numbers in digits."""
    text = unicodedata.normalize("NFKC", text).casefold().replace("’", "'")
    for written, meant in _CONTRACTIONS.items():
        text = re.sub(written, meant, text)
    return [word for word in _with_digits(_WORD.findall(text)) if word not in ",;.!?"]


def numbers(text: str) -> set[str]:
    return {word for word in words(text) if word[-1].isdigit()}


def alternatives(pattern: str) -> list[str]:
    return [alternative.strip() for alternative in pattern.split("|")]


def says(text: str, pattern: str) -> bool:
    """Whether `pattern` is in `text`, as whole words."""
    heard = _marked(text)
    return any(fnmatchcase(heard, f"*{glob}*") for glob in _globs(pattern))


def matches(text: str, pattern: str) -> bool:
    """Whether `pattern` is the whole of `text`."""
    if not words(pattern) and "*" not in pattern:
        return text.strip() == pattern.strip()
    if _DECIMAL.fullmatch(text) and _DECIMAL.fullmatch(pattern):  # As text, 1.10 and 1.1 may be two versions.
        return text == pattern
    return text == pattern or any(fnmatchcase(_marked(text), glob) for glob in _globs(pattern))


def claims(text: str, pattern: str) -> bool:
    """Whether `text` states `pattern` as a fact, and not in a question or after a denial or a condition."""
    globs = _globs(pattern)
    for clause in _CLAUSE_END.split(_INTERJECTION.sub("", text.casefold())):
        if clause.rstrip().endswith("?"):
            clause = clause.rpartition(",")[0]  # "It is booked, anything else?" still says that it is.
        heard = _marked(clause)
        for glob in globs:
            before = heard[: heard.find(glob.strip("*").partition("*")[0])]
            if fnmatchcase(heard, f"*{glob}*") and not _in_doubt(before):
                return True
    return False


def _in_doubt(before: str) -> bool:
    return says(before, _DOUBT) or says(" ".join(words(before)[-_FUTURE_REACH:]), _FUTURE)


def _marked(text: str) -> str:
    return "".join(f"<{word}>" for word in words(text))


@lru_cache(maxsize=1024)
def _globs(pattern: str) -> tuple[str, ...]:
    globs = []
    for alternative in alternatives(pattern):
        # A star that touches a word leaves that end of the word open.
        parts = re.split(r"(\*)", alternative)
        marked = [part if part == "*" else _marked(part) for part in parts]
        for at in range(1, len(parts), 2):
            if parts[at - 1][-1:].isalpha():
                marked[at - 1] = marked[at - 1].removesuffix(">")
            if parts[at + 1][:1].isalpha():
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
