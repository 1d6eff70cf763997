"""Spoken consent to a held call: the question that we put, and whether the user's words answer it.

The model does neither, because it would be approving its own call.
"""

import contextlib
import enum
import re
from collections.abc import Mapping
from typing import Any, NamedTuple

from boltvoice.agent.tools import Tool
from boltvoice.agent.values import plain_data
from boltvoice.chat.notation import compact
from boltvoice.speech.text.lexicons import primary_language


class _Phrases(NamedTuple):
    question: str
    yes: str
    no: str
    neutral: str
    """These may come with either answer, and are none by themselves."""


_PHRASES = {
    "en": _Phrases(
        "Shall I go ahead?",
        "yes|yeah|yep|yup|sure|ok|okay|alright|all right|absolutely|definitely|certainly|of course|correct|"
        "confirm|confirmed|i confirm|proceed|go ahead|go for it|do it|do that|please do|i do|i'm sure|"
        "i am sure|that's right|that is right|that's correct|that is correct|that's fine|sounds good|"
        "no problem|no worries|that's ok|that's okay|that is ok|that is okay|that's it|confirm it|"
        "confirm that|i would",
        "no|nope|nah|no way|never|never mind|not now|not yet|don't|dont|do not|don't do it|don't do that|"
        "do not do it|do not do that|please don't|please do not|cancel|cancel it|cancel that|stop|"
        "absolutely not|definitely not|certainly not|of course not|that's wrong|that's not right|"
        "that's not correct|i changed my mind|i've changed my mind|i don't want that|i don't want it",
        "please|thanks|thank you|thank you very much|why not|right|i am|it is|oh|well|um|uh",
    ),
    "fr": _Phrases(
        "Dois-je continuer ?",
        "oui|ouais|d'accord|ok|bien sûr|confirme|je confirme|vas-y|allez-y|pas de problème",
        "non|pas maintenant|pas du tout|annule|annulez|stop",
        "merci|s'il te plaît|s'il vous plaît|pourquoi pas",
    ),
    "de": _Phrases(
        "Soll ich fortfahren?",
        "ja|jawohl|okay|ok|klar|genau|gerne|bestätige|ich bestätige|mach das|kein problem",
        "nein|nicht|lieber nicht|jetzt nicht|mach das nicht|abbrechen|stopp",
        "bitte|danke|warum nicht",
    ),
    "es": _Phrases(
        "¿Sigo adelante?",
        "sí|si|vale|claro|de acuerdo|confirmo|adelante|no hay problema",
        "no|ahora no|claro que no|cancela|cancelar",
        "por favor|gracias|por qué no",
    ),
    "it": _Phrases(
        "Procedo?",
        "sì|si|certo|ok|va bene|confermo|nessun problema",
        "no|non ora|annulla",
        "per favore|grazie|perché no",
    ),
    "pt": _Phrases(
        "Posso continuar?",
        "sim|claro|ok|confirmo|sem problema",
        "não|agora não|claro que não|cancela|cancelar",
        "por favor|obrigado|obrigada|por que não",
    ),
    "nl": _Phrases(
        "Zal ik doorgaan?",
        "ja|zeker|oké|ok|doe maar|geen probleem",
        "nee|niet doen|zeker niet|annuleer",
        "graag|alsjeblieft|bedankt|waarom niet",
    ),
}
_WHY_NOT = "why not|pourquoi pas|warum nicht|por qué no|perché no|por que não|waarom niet"


def question(tool: Tool, arguments: Mapping[str, Any], language: str) -> str:
    """Return the tool's own question, filled in, or else one that reads out its name and every argument."""
    if tool.question:
        with contextlib.suppress(LookupError, AttributeError, TypeError, ValueError):  # A value is absent.
            values = {
                name: one.value if isinstance(one, enum.Enum) else one for name, one in arguments.items()
            }
            return tool.question.format_map(values)
    details = [
        f"{_as_words(name)} {value if isinstance(value, str) else compact(value)}"
        for name, value in plain_data(dict(arguments)).items()
        if value is not None
    ]
    return f"{', '.join([_as_words(tool.name).capitalize(), *details])}. {_phrases(language).question}"


def answer(text: str, language: str) -> bool | None:
    """Return True for a yes, False for a no, and None for anything else.

    All of a yes must be known phrases that agree, so "Yes, but the back door" and "Is that correct" are
    neither. Nor is a question, such as "Okay?", unless it is only a "why not?". A no may go on in any words
    after a mark, as in "No, don't book it", unless they hold a yes.
    """
    phrases = _phrases(language)
    meanings = {
        phrase: meaning
        for meaning, listed in ((True, phrases.yes), (False, phrases.no), (None, phrases.neutral))
        for phrase in listed.split("|")
    }
    known = "|".join(sorted(meanings, key=len, reverse=True))
    # A phrase does not span a punctuation mark: "No, worries" is not "No worries".
    text = " ".join(text.lower().replace("’", "'").split())
    found = re.findall(rf"({known})(?![\w'-])([ .!]*\?)?|\w+", text)
    verdicts = {meanings[phrase] for phrase, _ in found if phrase} - {None}
    if len(verdicts) != 1 or any(mark and not re.fullmatch(_WHY_NOT, phrase) for phrase, mark in found):
        return None
    opens_with_no = re.match(rf"({phrases.no.partition('|')[0]})[,.!]", text) and not text.endswith("?")
    return verdicts.pop() if opens_with_no or all(phrase for phrase, _ in found) else None


def _phrases(language: str) -> _Phrases:
    return _PHRASES.get(primary_language(language), _PHRASES["en"])


def _as_words(name: str) -> str:
    return re.sub(r"[_.-]+", " ", name).strip()
