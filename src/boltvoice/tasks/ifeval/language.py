"""Sentences, tokens and the language of a text, by the libraries that IFEval uses, with nothing to download.

Each library is imported when it is first needed, since most instructions need neither.
"""

import functools
from pathlib import Path
from typing import Any

# These two lists stand in for Punkt's trained English model, which NLTK would download.
_ABBREVIATIONS = (
    "mr mrs ms dr prof sr jr st gen col lt sen rep inc corp co ltd bros vs ave ft a.m p.m u.s u.s.a u.k u.n "
    "d.c l.a n.y ph.d jan feb aug sep sept oct nov dec"
)
_SENTENCE_OPENERS = (
    "the this these there it he they i in if but so yet however while when since many some most"
)


def sentences(text: str) -> list[str]:
    return list(_punkt().tokenize(text))


def tokens(text: str) -> list[str]:
    """Words and punctuation, as the Penn Treebank divides them: "DON'T" is two."""
    from nltk.tokenize import NLTKWordTokenizer

    return [token for sentence in sentences(text) for token in NLTKWordTokenizer().tokenize(sentence)]


def is_written_in(text: str, language: str) -> bool:
    """Return whether `language`, an ISO 639-1 code, is the likeliest.

    Text with no letters passes, as in IFEval.
    """
    from langdetect import LangDetectException

    detector = _detectors().create()
    detector.append(text)
    try:
        return bool(detector.detect() == language)
    except LangDetectException:
        return True


@functools.cache
def _punkt() -> Any:
    from nltk.tokenize.punkt import PunktParameters, PunktSentenceTokenizer

    parameters = PunktParameters()
    parameters.abbrev_types = set(_ABBREVIATIONS.split())
    parameters.sent_starters = set(_SENTENCE_OPENERS.split())
    return PunktSentenceTokenizer(parameters)


@functools.cache
def _detectors() -> Any:
    from langdetect.detector_factory import PROFILES_DIRECTORY, DetectorFactory

    factory = DetectorFactory()
    factory.load_json_profile([path.read_bytes() for path in sorted(Path(PROFILES_DIRECTORY).iterdir())])
    factory.set_seed(0)  # It samples, and the same reply must always get the same verdict.
    return factory
