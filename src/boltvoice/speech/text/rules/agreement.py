"""Numbers that agree with the noun after them: "une minute", "ein Tag", "un día".

A noun's gender is told from its ending, with lists of the common exceptions.
"""

import re

from boltvoice.speech.text import numerals
from boltvoice.speech.text.lexicons import Lexicon
from boltvoice.speech.text.rules.patterns import LETTER, Match, Rules, word_before

_FRENCH_FEMININE = (
    r"(?!(?:musée|lycée|été|côté|comité|invité|magazine|domaine|incendie|parapluie|portefeuille)s?$)"
    r"(?:\w+(?:[ts]ion|té|ée|[ae]nce|ure|ie|ise|ine|ille|ière|esse|tte|ade|ole|sse|che|[ai]son|mpe)|minute|"
    r"seconde|personne|nuit|fois|place|chambre|table|pièce|page|part|porte|dose|commande|alarme|boîte|carte|"
    r"salle|fenêtre|cuillère|étape|étoile|offre|réponse|erreur|ligne|pizza|pomme|clé|boisson|note|liste)s?"
)
_GERMAN_FEMININE = (
    r"(?!\w*(?:ende|name|auge|käse|kunde|junge|ee|gebäude|service)$)\w*(?:e|ung|[hk]eit|schaft|ion|tät|ik|ur|"
    r"person|nacht|nachricht|tür|zahl|mail|fahrt|zeit|antwort|nummer|kapsel|packung|pizza|datei|kamera)"
)
_GERMAN_MASCULINE = r"\w*(?:tag|monat|termin|platz|tisch|meter|liter|anruf|gast|punkt|artikel|schritt|kaffee)"
_DATIVE = r"in|im|an|nach|vor|seit|mit|von|bei|zu|aus|ab"
_ACCUSATIVE = r"für|um|ohne|durch|gegen|habe|hast|hat|haben|dauert"
_NOUN = r"(?!(?:para|por|con|del|della|per|que|che|más|mas|una|uma|sur|menos|hasta|como|está|fue|era)$)\w{3,}"
_GREEK_A = r"(?!(?:d[ií]a|mapa|problema|programa|programma|sistema|tema|idioma|planeta)s?$)"

# For each language, the first row that fits: the number's ending, the word before, the noun, the new ending.
_FORMS = {
    "fr": [("un", ".*", _FRENCH_FEMININE, "une")],
    "de": [
        ("^eins", _DATIVE, _GERMAN_FEMININE, "einer"),
        ("^eins", _DATIVE, r"\w+", "einem"),
        ("^eins", ".*", _GERMAN_FEMININE, "eine"),
        ("^eins", _ACCUSATIVE, _GERMAN_MASCULINE, "einen"),
        ("^eins", ".*", r"\w+", "ein"),
    ],
    "es": [
        (
            "uno",
            ".*",
            rf"{_GREEK_A}(?={_NOUN})(?:\w+(?:as?|[cs]i[oó]n(?:es)?|dad(?:es)?)|noches?|vez|veces)",
            "una",
        ),
        ("veintiuno", ".*", _NOUN, "veintiún"),
        ("uno", ".*", _NOUN, "un"),
    ],
    "it": [
        ("^uno", ".*", rf"{_GREEK_A}(?={_NOUN})(?:\w+(?:a|ione|tà)|notte)", "una"),
        ("^uno", ".*", rf"(?!s[^aeiou]|z|gn|ps){_NOUN}", "un"),
    ],
    "pt": [
        (r"\bum", ".*", rf"{_GREEK_A}(?={_NOUN})(?:\w+(?:as?|ção|dades?|gem)|noites?|vez)", "uma"),
        ("dois", ".*", rf"{_GREEK_A}(?={_NOUN})(?:\w+(?:as|ções|dades|gens)|noites|vezes)", "duas"),
    ],
    "ru": [
        ("один", ".*", r"(?!\w+(?:бря|аря|аля|еля)$|мая|марта|ию[нл]я|августа)\w{3,}[ая]|ночь", "одна"),
        ("один", ".*", r"\w{3,}[ую]", "одну"),
        ("один", ".*", r"\w{2,}(?:ие|[нт]о)", "одно"),
        ("два", ".*", r"\w{3,}[ыи]", "две"),
    ],
    "pl": [
        ("^jeden", ".*", r"(?!\w+nia$|marca|maja|czerwca|lipca|października|listopada)\w{3,}a|noc", "jedna"),
        ("^jeden", ".*", r"\w{3,}ę", "jedną"),
        ("dwa", ".*", r"minuty|godziny|sekundy|osoby|sztuki|noce|tabletki|wiadomości", "dwie"),
    ],
    "sv": [("ett", ".*", r"dag|timme|minut|sekund|vecka|månad|natt|person|gång|grad|krona|\w*meter", "en")],
}
# After one of these the number is a name, as in "Gleis 1 Richtung Bonn".
_LABELS = r"gleis|platz|raum|zimmer|nummer|nr\.|stufe|schritt|seite|kanal|n[uú]m[eé]ro|opci[oó]n|option|ligne"


def agreement(lexicon: Lexicon) -> Rules:
    def say(match: Match) -> str | None:
        is_noun = match[1][0].isupper() == (lexicon.language == "de") and match[1] not in lexicon.months
        word = word_before(match)
        if not is_noun or re.fullmatch(_LABELS, word.lower()):
            return None
        return agreeing(match[0], match[1], word, lexicon)

    if lexicon.language in _FORMS:
        yield rf"(?:[1-9]\d?)?[12](?= ((?:E-)?{LETTER}+))", say


def agreeing(written: str, noun: str, word: str, lexicon: Lexicon) -> str | None:
    """Return the form that a number takes between `word` and `noun`, or None if it is the usual one."""
    if lexicon.language not in _FORMS or not re.fullmatch(r"\d{1,3}", written):
        return None
    said, noun = numerals.in_words(int(written), lexicon), noun.lower().replace("-", "").partition(" ")[0]
    for ending, words, nouns, form in _FORMS[lexicon.language]:
        if re.search(f"{ending}$", said) and re.fullmatch(words, word.lower()) and re.fullmatch(nouns, noun):
            return re.sub(f"{ending}$", form, said)
    return None
