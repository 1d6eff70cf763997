"""Text normalization for TTS: "$3.5" becomes "three dollars and fifty cents".

A language without a lexicon keeps its digits and signs, which the voice then reads in that language.
"""

import re
from collections.abc import Callable, Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cache

from boltvoice.speech.text import numerals
from boltvoice.speech.text.lexicons import LEXICONS, Lexicon

IDEOGRAPHS = "\u3040-\u30ff\u3400-\u9fff"
GERMAN_ARTICLES = "[Dd](?:er|ie|as|e[mns])|[AaIi]m|[Vv]om|[Zz]u[mr]|[Bb]eim"

_PUNCTUATION = ".,!?;:…。，、！？；：؟،।"
_SIGNS = "°№℃℉€£¥₹₩₽¢×÷−±≈≤≥→½¼¾²³″"
_LETTER = rf"[^\s\d\x00-@\[-`{{-\x7f{_PUNCTUATION}{_SIGNS}{IDEOGRAPHS}“”„‘’«»–—•·¿¡]"
_WORD = re.compile(rf"{_LETTER}+(?:['’-]{_LETTER}+)*|[{IDEOGRAPHS}]")
_UNWORDED = re.compile(rf"(?:(?<!\w)-)?\d+(?:[-.,:/]\d+)*|[$%&+=@{_SIGNS}]")
_END = r"(?![^\W_])"
_HOST = r"[\w-]+(?:\.[\w-]+)"
_URL = (
    rf"(?:https?://(?:www\.)?|www\.|(?={_HOST}*\.(?:com|org|net|io|ai|dev|app|edu|gov|uk|de|fr)\b))"
    rf"(?P<host>{_HOST}*)(?:[/:?#]\S*[^\s.,!?;:)])?/?"
)

_Match = re.Match[str]
_Rule = tuple[re.Pattern[str], Callable[[_Match], str | None]]


@dataclass(frozen=True, slots=True)
class Term:
    """What is said for `text[start:end]`: a word, or something indivisible such as a price."""

    said: str
    start: int
    end: int
    verbatim: bool = False


def terms(text: str, language: str, after: str = "") -> list[Term]:
    """Return the spoken form of each part of `text`. Punctuation stays with the term before it.

    `after` is what came just before it in the same clause: "in " makes "1999" a year.
    """
    found: list[Term] = []
    text, at = after + text, len(after)
    while at < len(text):
        if term := None if text[at] == " " else _term_at(text, at, language):
            found.append(term)
            at = term.end
            continue
        if found and (mark := _mark_at(text, at)):
            said = found[-1].said
            found[-1] = replace(found[-1], said=said if said[-1] in _PUNCTUATION else said + mark)
        at += 1
    return [replace(term, start=term.start - len(after), end=term.end - len(after)) for term in found]


def _term_at(text: str, at: int, language: str) -> Term | None:
    for pattern, say in _rules(language):
        if (match := pattern.match(text, at)) and (said := say(match)):
            # The stop of an abbreviation at the very end is also the sentence's.
            ends_sentence = match[0].endswith(".") and not text[match.end() :].strip()
            return Term(said + "." * ends_sentence, at, match.end())
    match = _WORD.match(text, at) or (None if language in LEXICONS else _UNWORDED.match(text, at))
    return Term(match[0], at, match.end(), verbatim=True) if match else None


def _mark_at(text: str, at: int) -> str:
    character = text[at]
    if character in ".:" and text[at + 1 : at + 2].isalnum():
        return ""
    if text.startswith("...", at) and text[at:].strip(". \n"):
        return ","
    if character in _PUNCTUATION:
        return character
    return "," if character in "()—–|" or text[at - 1 : at + 2] == " - " else ""


@cache
def _rules(language: str) -> tuple[_Rule, ...]:
    """Return the rules to try, in order, at the start of each term. One that returns None does not apply."""
    if not (lexicon := LEXICONS.get(language)):
        return ((re.compile(_URL), lambda match: match["host"]),)
    groups = (_addresses, _dates, _times, _amounts, _abbreviations, _numbers, _signs)
    return tuple((re.compile(pattern), say) for group in groups for pattern, say in group(lexicon))


_Rules = Iterator[tuple[str, Callable[[_Match], str | None]]]


def _addresses(lexicon: Lexicon) -> _Rules:
    def dotted(name: str) -> str:
        spaced = re.sub(r"\d+", lambda match: f" {numerals.number(match[0], lexicon)} ", name)
        spaced = spaced.replace(".", f" {lexicon.signs['dot']} ").replace("@", f" {lexicon.signs['@']} ")
        return " ".join(re.sub("[_+-]", " ", spaced).split())

    def phone(match: _Match) -> str | None:
        groups = re.findall(r"\d+", match[0])
        if not 7 <= len("".join(groups)) <= 15:
            return None
        in_pairs = lexicon.language == "fr"
        said = [
            (numerals.number if in_pairs and len(g) == 2 else numerals.digits)(g, lexicon) for g in groups
        ]
        return f"{lexicon.signs['+']} " * match[0].startswith("+") + ", ".join(said)

    yield rf"\w[\w.+-]*@{_HOST}+", lambda match: dotted(match[0])
    yield _URL, lambda match: dotted(match["host"])
    yield r"[A-Za-z][\w-]+(?:\.[a-z][a-z\d]+)+\b", lambda match: dotted(match[0])
    yield r"\+\d{1,3}(?:[ .-]?\(\d{1,4}\))?(?:[ .-]?\d){4,14}(?!\d)", phone
    yield r"(?:1-)?(?:\(\d{3}\) ?|\d{3}[-.])\d{3}[-.]\d{4}(?!\d)|\d{3} \d{3} \d{4}(?!\d)", phone
    yield r"(?!\d\d0-\d\d[05]0)\d{3}-\d{4}(?![\d-])|0\d{1,4}(?: \d{2,8}){1,4}(?![\d:])", phone


def _dates(lexicon: Lexicon) -> _Rules:
    def say(match: _Match) -> str | None:
        day, written = int(match["day"]), match["month"]
        month = int(written) if written.isdecimal() else months[written]
        if lexicon.language == "en" and "/" in match[0] and day <= 12:
            day, month = month, day
        if not (1 <= day <= 31 and 1 <= month <= 12):
            return None
        return numerals.date(day, month, int(match["year"] or 0), _word_before(match), lexicon)

    def day_first(match: _Match) -> str:
        the = "" if _word_before(match).lower() == "the" else "the "
        day, month = numerals.ordinal(int(match["day"]), lexicon), lexicon.months[months[match["month"]] - 1]
        in_year = f" {numerals.year(int(match['year']), lexicon)}" if match["year"] else ""
        return f"{the}{day} of {month}{in_year}"

    months = {name: index for index, name in enumerate(lexicon.months, 1)}
    short = {key: months[name] for key, name in lexicon.trailing.items() if name in months}
    months |= short | {key.rstrip("."): index for key, index in short.items()}
    month, in_year = rf"(?P<month>{_any(months)}){_END}", r"(?:,? (?P<year>[12]\d{3})\b)?"
    yield r"(?P<year>\d{4})-(?P<month>\d\d)-(?P<day>\d\d)(?:T|(?!\d))", say
    yield r"(?P<day>\d\d?)([./])(?P<month>\d\d?)\2(?P<year>\d{4})\b", say
    if lexicon.language != "en":
        yield rf"(?P<day>\d\d?)(?:\.|er)? {month}{in_year}", say
        return
    yield rf"{month} (?P<day>\d\d?)(?:st|nd|rd|th)?\b(?!:\d){in_year}", say
    yield rf"(?P<day>[012]?\d|3[01])(?:st|nd|rd|th)? (?:of )?{month}{in_year}", day_first


def _times(lexicon: Lexicon) -> _Rules:
    def say(match: _Match) -> str:
        parts = match.groupdict()
        said = numerals.time_of_day(
            int(parts["hour"]), int(parts["minute"] or 0), parts.get("half") or "", lexicon
        )
        if seconds := int(parts.get("second") or 0):
            said += f" {lexicon.signs['&']} {numerals.counted(str(seconds), lexicon.units['s'], lexicon)}"
        return said

    hour, minute = r"(?P<hour>[01]?\d|2[0-4])", r"(?P<minute>[0-5]\d)"
    if lexicon.language == "en":
        yield rf"{hour}(?:[:.]{minute})? ?(?P<half>[apAP])(?:\. ?[mM]\b\.?|[mM]\b)", say
    if lexicon.language == "fr":
        yield rf"{hour} ?h(?: ?{minute})?\b", say
    if lexicon.language == "de":
        yield rf"{hour}[:.]{minute} Uhr\b", say
    yield rf"{hour}:{minute}(?::(?P<second>[0-5]\d))?(?!\d)", say


def _amounts(lexicon: Lexicon) -> _Rules:
    def price(match: _Match) -> str:
        parts = match.groupdict()
        if upper := parts.get("upper"):
            said = numerals.money(upper, parts["currency"], parts["scale"], lexicon)
            return f"{numerals.number(parts['amount'], lexicon)} {lexicon.signs['range']} {said}"
        return numerals.money(parts["amount"], parts["currency"], parts["scale"], lexicon)

    def quantity(match: _Match) -> str | None:
        if match["unit"] == "s" and re.fullmatch(r"\d+0s", match[0]) and lexicon.language == "en":
            decade = (numerals.year if len(match[0]) == 5 else numerals.cardinal)(
                int(match[0][-5:-1]), lexicon
            )
            return re.sub("y$", "ie", decade) + "s"
        if re.fullmatch(r"\d\d?s", match[0]):  # More often a model, as in "iPhone 6s", than a time.
            return None
        noun = lexicon.units[match["unit"].replace(" ", "")]
        return numerals.counted(match["amount"], noun, lexicon)

    amount = rf"(?:{_number(lexicon)})(?:,\d\d(?!\d))?"
    currency, scale = (
        f"(?P<currency>{_any(lexicon.currencies)})",
        rf"(?: ?(?P<scale>{_any(lexicon.scales)}){_END})?",
    )
    yield rf"{currency} ?(?P<amount>{amount})(?:[-–](?P=currency)?(?P<upper>{amount}))?{scale}", price
    yield rf"(?P<amount>{amount})(?:,[-–])?{scale} ?(?:de |d')?{currency}{_END}", price
    yield rf"(?P<amount>{_number(lexicon)}) ?(?P<unit>° [CF]|{_any(lexicon.units)}){_END}(?!['’])", quantity


def _abbreviations(lexicon: Lexicon) -> _Rules:
    def expand(match: _Match) -> str:
        written = match[0].replace(" ", "")
        return (lexicon.leading.get(written) or lexicon.trailing[written]).strip()

    if lexicon.language == "en":
        streets = {"St": "Street", "Dr": "Drive"}
        yield r"(St|Dr)\.(?! [A-Z])", lambda match: streets[match[1]] if _word_before(match) else None
        yield r"No\. ?(?=\d)", lambda match: lexicon.signs["#"] if match.start() else None
        yield r"(?:[A-Z]\.){2,}", lambda match: match[0].removesuffix(".")
    known = _any([*lexicon.leading, *lexicon.trailing])
    yield rf"(?:{re.sub(r'(?<=[.])(?=[A-Za-z])', ' ?', known)})(?:(?<=[.°])|{_END})", expand


def _numbers(lexicon: Lexicon) -> _Rules:
    def version(match: _Match) -> str:
        said = f" {lexicon.signs['version']} ".join(numerals.number(n, lexicon) for n in match[2].split("."))
        return f"version {said}" if match[1] and _word_before(match).lower() != "version" else said

    def rank(match: _Match) -> str | None:
        if lexicon.language != "de":
            return "première" if match[0] in ("1re", "1ère") else numerals.ordinal(int(match[1]), lexicon)
        before = _word_before(match)
        is_rank = re.fullmatch(GERMAN_ARTICLES, before)
        return numerals.german_ordinal(int(match[1]), before, lexicon) if is_rank else None

    def in_year(match: _Match) -> str | None:
        before = _word_before(match)
        is_year = before in lexicon.months or re.fullmatch(r"(?i)in|since|until|by|year|seit|Jahre?", before)
        return numerals.year(int(match[0]), lexicon) if is_year else None

    suffix = {"en": r"(?:st|nd|rd|th)\b", "fr": r"(?:er|re|ère|ème|e)\b", "de": r"\.(?= \w)"}[
        lexicon.language
    ]
    yield r"^(\d\d?)[.)](?= +\S)", lambda match: f"{numerals.number(match[1], lexicon)},"
    yield r"([vV])(\d+(?:\.\d+)*)", version
    yield rf"()(?!\d{{1,3}}(?:[{lexicon.thousands}]\d{{3}})+(?!\d))(\d+(?:\.\d+){{2,}})", version
    yield rf"(\d{{1,9}}){suffix}", rank
    yield r"(?:1[1-9]|20)\d\d(?![.,]?\d)", in_year
    yield r"(?<!/)(\d{1,4})/(\d{1,4})(?![\d/])", lambda m: numerals.fraction(int(m[1]), int(m[2]), lexicon)
    yield _number(lexicon), lambda match: numerals.number(match[0], lexicon)


def _signs(lexicon: Lexicon) -> _Rules:
    def dash(match: _Match) -> str | None:
        before, after = match.string[: match.start()], match.string[match.end() :]
        if re.search(r"\d(?:%| ?[ap]\.?m\.?| ?[AP]M| ?[h€°])? ?$", before):
            if before.endswith(" ") and not after.startswith(" "):
                return signs["−"]
            is_code = re.search(r"-\d+$", before) or re.match(r"\d+-", after)
            return None if is_code else signs["−" if "=" in after else "range"]
        return signs["−"] if not before[-1:].isalnum() and not after.startswith(" ") else None

    def slash(match: _Match) -> str | None:
        unit = lexicon.units.get(match[1])
        is_rate = re.search(r"[\d€$£]$", match.string[: match.start()])
        return f"{signs['per']} {unit.one if unit else match[1]}" if is_rate else None

    signs = lexicon.signs
    yield r"[-–](?= ?[$€£]?\d)", dash
    yield rf"/({_LETTER}+)", slash
    yield r"(?:(?<=\d)|(?<=\d ))x(?= ?\d|\b)", lambda _: signs["×"]
    yield r"[½¼¾]", lambda m: f"{signs['&']} " * m.string[: m.start()].rstrip()[-1:].isdigit() + signs[m[0]]
    yield r"->|=>", lambda _: signs["→"]
    yield r"[<>]=", lambda match: signs["≤" if match[0] == "<=" else "≥"]
    yield r"[#~^<>](?= ?[$€£]?\d)|(?<= )[<>](?= )", lambda match: signs[match[0]]
    yield r"[&+−×÷≤≥±≈@№%°→²³]|(?<!=)==?(?!=)", lambda match: signs[match[0][0]]
    yield _any(key for key in lexicon.currencies if len(key) == 1), lambda m: lexicon.currencies[m[0]].many


def _number(lexicon: Lexicon) -> str:
    decimals = r"\.\d+" if lexicon.language == "en" else r"[.,]\d+"
    grouped = rf"[1-9]\d{{0,2}}(?:,\d\d(?=,))*(?:[{lexicon.thousands}]\d{{3}})+(?!\d)"
    return rf"(?:{grouped}|\d+)(?:{decimals})?|(?<![\w.])\.\d+"


def _any(spellings: Iterable[str]) -> str:
    return "|".join(map(re.escape, sorted(spellings, key=len, reverse=True)))


def _word_before(match: _Match) -> str:
    return "".join(match.string[: match.start()].split()[-1:])
