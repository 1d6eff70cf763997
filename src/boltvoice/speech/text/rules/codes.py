"""Codes, and phone, card and account numbers, which are said digit by digit so as to be written down.

Some are known by their shape. The rest are known by a word before them, in any language that has a voice.
"""

import re

from boltvoice.speech.text import numerals
from boltvoice.speech.text.lexicons import Lexicon
from boltvoice.speech.text.rules.patterns import END, Match, Rules, after, any_of, before

_CODE = (
    r"(?:codes?|c[oó]digo|codice|kod(?:en|u|em)?|код\w{0,2}|\b(?:pin|otp|cvv|cvc|zip|plz|iban|id|clave|senha)"
    r"|pass(?:word|wort)|postleitzahl|пароль|(?:phone|account|card|order|tracking|reference) number|码|号)"
)
_LABEL = (
    rf"(?:{_CODE}|n[uú]m+[eé]ro?|nummer|numret|номер\w{{0,2}}|电话|拨打|\b(?:"
    r"number|no|nr|n°|ref|reference|account|card|order|ticket|booking|confirmation|reservation|invoice|"
    r"policy|serial|tracking|flight|extension|ext|phone|tel|fax|call|dial|text|"
    r"konto|karte|bestellung|auftrag|telefon|durchwahl|notruf|rufen?|wählen?|"
    r"compte|carte|commande|dossier|téléphone|tél|appele[rz]|compose[rz]|"
    r"cuenta|tarjeta|pedido|reserva|teléfono|llam[ae]\w{0,3}|marque|conto|carta|ordine|telefono|chiam\w{1,3}|"
    r"conta|cartão|telefone|ligue|rekening|bestelling|telefoon|bel|zamówieni[ae]|zadzwoń|kort|ring|"
    r"сч[её]т|карта|заказ|телефон\w?|(?:по)?звоните))"
)
_IS = r"(?:is|was|ist|lautet|est|es|è|é|to|är|это|是|为)"
_LINK = (
    rf"(?:{_IS}|us|me|at|on|\d+ or|end(?:s|ing)(?: in| with)?|sie|die|unter|endet auf|le|au|se termine par|"
    r"al?|el|il|o|para|termina(?:da)? en|op|naar|pod|na|på|по|на)"
)
_LABELLED = re.compile(rf"(?:{_LABEL}(?:\W*{_LINK}){{0,3}}|{_CODE}\b[^\d,.]{{1,40}}(?:\b{_IS}|:))\W*$", re.I)
_LABELLED_AFTER = re.compile(rf" {_IS} (?:\w+ ){{1,3}}\w*{_CODE}\b", re.I)
_VERBS = (
    "expires|ships|arrives|leaves|departs|ends|starts|works|opens|belongs|does|needs|unless|plus|dans|vous"
)
_PLURAL = rf" (?!(?:{_VERBS})\b)(?:[a-zà-ÿ]{{3,}}s|people)\b"
_QUANTIFIED = re.compile(
    rf"\b(?:population|total|balance|sum|about|over|around|under|nearly)(?: {_IS}| of)? $"
)
_PRICED = re.compile(rf"\b(?:phone|ticket|order|booking|flight|card|invoice) {_IS} $")  # "The phone is 799."
_UNLABELLED_DIGITS = 6  # An amount as long as this is written with separators, or is round.


def phone_numbers(lexicon: Lexicon) -> Rules:
    def phone(match: Match) -> str | None:
        return _spelt(match[0], lexicon) if 7 <= sum(map(str.isdecimal, match[0])) <= 15 else None

    yield r"\+\d{1,3}(?:[ .-]?\(\d{1,4}\))?(?:[ .-]?\d){4,14}(?!\d)", phone
    yield r"(?:1-)?(?:\(\d{3}\) ?|\d{3}[-.])\d{3}[-.]\d{4}(?!\d)|\d{3} \d{3} \d{4}(?!\d)", phone
    yield r"(?!\d\d0-\d\d[05]0)\d{3}-\d{4}(?![\d-])|0\d(?:\.\d\d){4}", phone
    yield r"(?:\(0\d{1,4}\) ?|0\d{1,4}(?: ?/ ?|[ -]))\d{2,8}(?:[ -]\d{1,8}){0,4}(?![\d:/])", phone


def codes(lexicon: Lexicon) -> Rules:
    def labelled(match: Match) -> bool:
        return bool(_LABELLED.search(before(match)[-80:]) or _LABELLED_AFTER.match(after(match)))

    def in_digits(match: Match) -> str | None:
        written, groups = match[0], re.findall(r"\d+", match[0])
        if (len(groups) < 3 and max(map(len, groups)) < 3) or measure.match(after(match)):
            return None
        if len(groups) > 2 or re.search(rf"{_CODE}:? $", before(match), re.IGNORECASE):
            counts = False
        else:
            counts = bool(
                counted.match(after(match)) or (len(written) == 3 and _PRICED.search(before(match)))
            )
        return _spelt(written, lexicon) if not counts and (_has_shape(match) or labelled(match)) else None

    def with_letters(match: Match) -> str | None:
        return _spelt(match[0], lexicon) if labelled(match) and not measure.fullmatch(match[1]) else None

    nouns = [*lexicon.units, *lexicon.currencies, *lexicon.scales, *"%€$£"]
    measure = re.compile(rf" ?(?:{any_of(nouns)}){END}")
    counted = re.compile(r" [A-ZÄÖÜ][a-zäöü]" if lexicon.language == "de" else _PLURAL)
    yield r"[A-Z]{2}\d\d(?: ?[A-Z\d]{4}){3,7}(?: ?\d{1,3})?\b", lambda match: _spelt(match[0], lexicon)
    yield rf"(?=[\d-]*[A-Z])(?=[A-Z-]*\d)(?=[\w-]{{4}})\d*([A-Z\d]*(?:-[A-Z\d]+)*){END}", with_letters
    yield r"\d+(?:[ -]\d+)*(?![.,:/]?\d|s\b|st|nd|rd|th)", in_digits


def _has_shape(match: Match) -> bool:
    written = match[0]
    if written.isdecimal() and len(written) >= _UNLABELLED_DIGITS and not written.endswith("000"):
        return not _QUANTIFIED.search(before(match))
    in_groups = re.fullmatch(r"\d{4}(?: \d{4,6}){2,}(?: \d+)?|\d{2,}(?:-\d{2,}){2,}|911", written)
    return bool(in_groups or (re.match(r"\d{4}", written) and re.search(r"(?:[A-Z]-?|#)$", before(match))))


def _spelt(written: str, lexicon: Lexicon) -> str:
    def group(characters: str) -> str:
        if lexicon.language == "fr" and len(characters) == 2 and characters.isdecimal():
            return numerals.number(characters, lexicon)
        return " ".join(numerals.digits(each, lexicon) or each for each in characters)

    plus = f"{lexicon.signs['+']} " * written.startswith("+")
    return plus + ", ".join(map(group, re.findall(r"[A-Z\d]+", written)))
