"""The few things that the agent must understand or say without the model."""

import re

from boltvoice.speech.text.lexicons import primary_language

# The words that agree, the words that refuse, and the polite words that may come with either.
_ANSWERS = {
    "en": (
        "yes yeah yep yup sure ok okay confirm confirmed correct ahead proceed absolutely definitely do",
        "no nope don't dont not never cancel stop wait",
        "please thanks thank you go it that that's i am i'm is right",
    ),
    "fr": (
        "oui ouais d'accord confirme ok vas-y allez-y",
        "non pas annule annulez stop",
        "je merci s'il te vous plaît",
    ),
    "de": (
        "ja jawohl okay ok klar genau bestätige",
        "nein nicht abbrechen stopp",
        "bitte danke ich mach das",
    ),
    "es": ("sí si vale claro confirmo adelante", "no cancela cancelar", "por favor gracias"),
    "it": ("sì si certo confermo ok", "no non annulla", "per favore grazie"),
    "pt": ("sim claro confirmo ok", "não cancela cancelar", "por favor obrigado obrigada"),
    "nl": ("ja zeker oké ok", "nee niet annuleer", "graag alsjeblieft bedankt"),
}
_APOLOGIES = {
    "en": "Sorry, I couldn't work that out. Could you say it another way?",
    "fr": "Désolé, je n'y arrive pas. Pouvez-vous le dire autrement ?",
    "de": "Entschuldigung, das hat nicht geklappt. Können Sie es anders sagen?",
    "es": "Lo siento, no lo he conseguido. ¿Puede decirlo de otra forma?",
    "it": "Mi dispiace, non ci sono riuscito. Può dirlo in un altro modo?",
    "pt": "Desculpe, não consegui. Pode dizer de outra forma?",
    "nl": "Sorry, dat is niet gelukt. Kunt u het anders zeggen?",
}


def consent(text: str, language: str) -> bool | None:
    """True for a plain yes, False for a refusal, and None for anything else.

    The model is not asked, because it would be approving its own call. "Yes, but the back door" is no yes.
    """
    answers = _ANSWERS.get(primary_language(language), _ANSWERS["en"])
    agree, refuse, polite = (set(words.split()) for words in answers)
    words = set(re.findall(r"\w[\w'-]*", text.lower().replace("’", "'")))
    if words & refuse:
        return False
    return True if words & agree and words <= agree | polite and "?" not in text else None


def apology(language: str) -> str:
    return _APOLOGIES.get(primary_language(language), _APOLOGIES["en"])
