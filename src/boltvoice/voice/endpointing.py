"""Endpointing from the transcript: is it finished, a backchannel, an echo, or the wake phrase?"""

import difflib
import enum
import re

from boltvoice.speech.text.lexicons import primary_language


class Ending(enum.Enum):
    ANSWER = enum.auto()
    """A bare "No." or "Thanks."."""
    QUESTION = enum.auto()
    STATEMENT = enum.auto()
    OPEN = enum.auto()
    """The recogniser heard no end of a sentence."""
    DANGLING = enum.auto()
    """It stops on a word that needs another: "I need a screen for the, um"."""


def _by_language(**lists: str) -> dict[str, frozenset[str]]:
    return {language: frozenset(words.split()) for language, words in lists.items()}


_HUMS = frozenset(["mm", "mmm", "hm", "hmm", "mhm", "uh", "huh", "um", "er", "ah", "aha", "oh", "euh", "äh"])
_ANSWERS = _by_language(
    en="yes yeah yep no nope thanks thank you please stop bye goodbye",
    fr="oui non merci stop au revoir",
    de="ja nein danke bitte stopp tschüss",
    es="sí no gracias adiós",
)
_NODS = _by_language(
    en="yes yeah yep ok okay right sure i see cool nice great wow got it alright all",
    fr="oui ouais ok d'accord je vois",
    de="ja ok okay genau verstehe gut",
    es="sí vale ok ya claro",
)
# Words that do not end a sentence, whatever mark the recogniser puts after them.
_NEVER_LAST = _by_language(
    en="a an the my your our their and or but because if whether than very i'm i'd i'll i've it's there's "
    "um uh er erm",
    fr="le la les un une des de du mon ma mes et ou mais que pour avec je euh",
    de="der die den dem ein eine einen mein meine und oder aber weil dass für äh ähm",
    es="el la los las un una de del mi y o pero que para con eh",
)
# Words that end a question ("What is it for?") but seldom anything else.
_SELDOM_LAST = _by_language(
    en="to of for with about at on in from by as into is are was were am be will would can could should have "
    "has had do does any some many much which that when so like i we they he she just can't don't also"
)


def words_of(text: str) -> list[str]:
    return re.findall(r"\w[\w']*", text.lower().replace("’", "'"))


def ending(text: str, language: str) -> Ending:
    """Return how finished an utterance sounds. Whisper's punctuation carries much of the intonation."""
    language = primary_language(language)
    words, text = words_of(text), text.rstrip(" \"'”»")
    if not words or words[-1] in _NEVER_LAST.get(language, ()) or text.endswith(("...", "…", ",", "-", "—")):
        return Ending.DANGLING
    if _ANSWERS.get(language, frozenset()).issuperset(words):
        return Ending.ANSWER
    doubtful = words[-1] in _SELDOM_LAST.get(language, ())
    if text.endswith(("?", "？", "؟")):
        return Ending.OPEN if doubtful else Ending.QUESTION
    if doubtful:
        return Ending.DANGLING
    return Ending.STATEMENT if text.endswith((".", "!", "。", "！")) else Ending.OPEN


def is_backchannel(text: str, language: str, *, after_question: bool) -> bool:
    """Return whether words over a reply only show attention. After a question, "yes" is an answer."""
    nods = frozenset() if after_question else _NODS.get(primary_language(language), frozenset())
    words = words_of(text)
    return len(words) <= 4 and (_HUMS | nods).issuperset(words)


def is_echo(text: str, played: str) -> bool:
    """Return whether these are the agent's own last words, which got past the echo canceller."""
    words, recent = words_of(text), words_of(played)
    if len(words) < 3:
        return False
    matcher = difflib.SequenceMatcher(None, words, recent[-len(words) - 12 :], autojunk=False)
    return sum(block.size for block in matcher.get_matching_blocks() if block.size > 1) > 0.8 * len(words)


def after_wake_phrase(text: str, phrase: str) -> str | None:
    """Return what follows the phrase, however it is spelled, or None if the text does not begin with it."""
    wanted = "".join(words_of(phrase))
    found = list(re.finditer(r"\w[\w'’]*", text))[: len(words_of(phrase)) + 2]
    candidates = [
        (
            difflib.SequenceMatcher(
                None, "".join(words_of(text[first.start() : last.end()])), wanted
            ).ratio(),
            last,
        )
        for index, first in enumerate(found[:3])
        for last in found[index:]
    ]
    likeness, last = max(candidates, key=lambda candidate: candidate[0], default=(0.0, None))
    return text[last.end() :].lstrip(" ,.!?:;-—") if last and likeness >= 0.8 else None


def settled_words(text: str) -> str:
    """Return the part of a partial transcript that is unlikely to change: all but its last word."""
    return text.rpartition(" ")[0].rstrip(".,!?")
