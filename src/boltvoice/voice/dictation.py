"""Endpointing for dictation: does an utterance stop in the middle of a number, an address or a spelling?

Something must show that details are being given: the user's own words, or the agent's last sentence. Any
other sentence that ends in a number is finished.
"""

import re
from collections.abc import Callable

_DIGIT_WORDS = {word: str(digit) for digit, word in enumerate(
    ["zero", "one", "two", "three", "four", "five", "six", "seven", "eight", "nine"]
)} | {"oh": "0"}  # fmt: skip
_IS = r"(?:'s|\W+(?:is|est|c'est|ist|lautet|es)\b)?(?:\W+(?:le|die|el|um|uh)\b)?"
_ANSWER = r"^(?:\W*\b(?:yes|yeah|sure|ok|okay|so|um|uh|it's|it is|that's|oui|c'est|ja|sí|es)\b)*"
_PHONE = (
    r"\b(?:(?:tele)?phone number|(?:mobile|cell|contact|callback) number"
    r"|(?:my|your|best) (?:number|mobile|cell)(?! number)"
    r"|(?:call|ring|reach|text) (?:me|you)(?: back)? (?:on|at)"
    r"|(?:mon|votre) numéro|téléphone|(?:telefon|handy|meine |ihre )nummer|(?:mi|su) número|teléfono)\b"
)
_PHONE_DIGITS = {"es": 9, "de": 11}
_STREETS = (
    "street|st|road|rd|avenue|ave|lane|drive|dr|boulevard|way|court|place|close|square|terrace|crescent"
    "|highway|parkway|circle|gardens|broadway"
)
_DIGIT_BY_DIGIT = re.compile(r"(?:^|[a-z]\W+)(?:\d[ ,-]+){2,8}\d$")
_NO_MAILBOX = r"yes|no|none|down|broken|wrong|full|fine|right|correct|private|old|new|\w+(?:ed|ing)"


def is_unfinished(text: str, asked: str, language: str) -> bool:
    """`asked` is what the agent last said."""
    question = re.split(r"[.!?]\s+(?=\S)", asked[-200:].lower())[-1]
    said = text[-200:].replace("’", "'").rstrip(" .,!?")
    lower = re.sub(r"[a-z]+", lambda word: _DIGIT_WORDS.get(word[0], word[0]), said.lower())

    def begun(cue: str, unfinished: Callable[[str], object], request: str = "") -> bool:
        """Whether what follows the cue, or the answer to the agent's request, is unfinished."""
        starts = [match.end() for match in re.finditer(cue + _IS, lower)]
        if re.search(request or cue, question) and (answer := re.match(_ANSWER, lower)):
            starts.append(answer.end())
        return any(rest and unfinished(rest) for rest in (lower[at:].lstrip(" .,:?") for at in starts))

    asks = re.search(r"(?i)(?:^|[.!?] )(?:wh\w+|how|is|are|do|does|can|could)\b[^.!?]*\?$", text[-200:])
    return (
        begun(_PHONE, lambda rest: _is_short_phone_number(rest, language))
        or begun(r"\bcard number\b", lambda rest: 4 <= len(_digits(rest)) < (15 if rest[0] == "3" else 16))
        or begun(r"\bmy e-?mail(?: address)?(?= is\b|'s)", _is_partial_email, r"\b(?:your|wh\w+) e-?mail")
        or begun(r"\b(?<!mail )(?<!ip )address\b", _lacks_town)
        or begun(r"\bi live at\b", _lacks_street)
        or (not asks and _is_spelling(said, announced=bool(re.search(r"\bspel[lt]", f"{question} {lower}"))))
        or (not asks and bool(_DIGIT_BY_DIGIT.search(lower)))
    )


def _digits(text: str) -> str:
    """Return the digits of a text that is nothing but a number in groups."""
    return re.sub(r"\D", "", text) if re.fullmatch(r"(?:[\d\s.,()+?-]|double|triple|plus)+", text) else ""


def _is_short_phone_number(text: str, language: str) -> bool:
    digits, international = _digits(text), text.startswith(("+", "plus"))
    if international or digits.startswith("0"):
        return 0 < len(digits) < (11 if international or language in ("en", "de") else 10)
    is_time = re.fullmatch(r"\d\d?\.\d\d", text)
    return not is_time and 3 <= len(digits) < _PHONE_DIGITS.get(language, 10 + digits.startswith("1"))


def _is_partial_email(text: str) -> bool:
    if re.search(r"(?:@|\bat\b).*(?:\w\.|\bdot )[a-z]{2,}$", text) or re.fullmatch(_NO_MAILBOX, text):
        return False
    return " " not in text or bool(re.search(r"@|\w\.\w|\b(?:dot|underscore)\b|^(?:\S+ ){1,2}at\b", text))


def _lacks_street(text: str) -> bool:
    return bool(re.fullmatch(r"\d+\w?(?:\W+\w+){0,2}", text)) and not re.search(rf"\b(?:{_STREETS})\b", text)


def _lacks_town(text: str) -> bool:
    return _lacks_street(text) or bool(re.fullmatch(rf"\d+\w?(?:\W+\w+){{1,3}}\W+(?:{_STREETS})", text))


def _is_spelling(text: str, *, announced: bool) -> bool:
    """Nothing shows where a spelling ends, unless it spells a word that was said before it."""
    if re.search(r"\b[A-Za-z],? as in \w+$", text):
        return True
    letters = r"(?:[A-Z][ .,-]*)*[A-Z]" if announced else r"(?:[A-Z]\.?[ ,-]+){2,}[A-Z]"
    if not (run := re.search(rf"(?<![\w']){letters}$", text)):
        return False
    return re.sub(r"\W", "", run[0]).lower() not in re.findall(r"\w+", text[: run.start()].lower())
