"""Answering a question under a rule about the answer's form."""

from dataclasses import dataclass

from boltvoice.chat.messages import Message, Prompt
from boltvoice.tasks.checks import Check, at_least, at_most, matches, mentions, share, text_verifier, words
from boltvoice.tasks.task import Verifier
from boltvoice.tasks.templates import Draw

KINDS = ("word_limit", "start_with", "keyword", "lower_case", "end_with", "no_commas", "question", "quoted")


@dataclass(frozen=True, slots=True)
class Rule:
    text: str
    check: Check
    phrase: str = ""


def make(kind: str, _: Draw, draw: Draw) -> tuple[Prompt, Verifier]:
    (question, on_topic), chosen = topic(draw), rule(kind, draw)
    request = " ".join(draw.random.sample([question, chosen.text], 2))
    prompt = Prompt((Message("system", draw.say("personas.plain")), Message("user", request)))
    return prompt, text_verifier(prompt, chosen.check, *on_topic, _in_own_words(chosen.text, question))


def topic(draw: Draw) -> tuple[str, tuple[Check, ...]]:
    """Return a question, and the checks that a reply is about its subject."""
    subject = draw.value("topic")
    stem = subject.removesuffix("s")
    about = matches(rf"\b{stem}", f"It should be about {subject}.")
    return draw.say("rules.topic", topic=subject), (about, at_least(4))


def rule(kind: str, draw: Draw) -> Rule:
    key = f"rules.{kind}"
    if kind == "word_limit":
        count = draw.random.choice((8, 10, 12, 15))
        return Rule(draw.say(key, count=count), at_most(count))
    if kind == "keyword":
        word = draw.value("word")
        return Rule(draw.say(key, word=word), mentions(word), word)
    if kind in ("start_with", "end_with"):
        phrase = draw.value("opening" if kind == "start_with" else "closing")
        return Rule(draw.say(key, phrase=phrase), _at_edge(phrase, first=kind == "start_with"), phrase)
    return Rule(draw.say(key), _FIXED[kind])


def _at_edge(phrase: str, *, first: bool) -> Check:
    wanted, anywhere = words(phrase), mentions(phrase).measure

    def measure(text: str) -> float:
        edge = words(text)[: len(wanted)] if first else words(text)[-len(wanted) :]
        return 1 if edge == wanted else anywhere(text) / 2

    return Check(f"It should {'start' if first else 'end'} with {phrase!r}.", measure)


def _in_own_words(*asked: str) -> Check:
    """Return a check that the reply does not just repeat the question or the rule."""
    given = set(words(" ".join(asked)))
    return Check("It only repeats the request.", lambda text: min(1, len(set(words(text)) - given) / 2))


_FIXED = {
    "lower_case": Check(
        "It should be all in lower case.", lambda text: 1 / (1 + sum(map(str.isupper, text)))
    ),
    "no_commas": Check("It should have no comma.", lambda text: 1 / (1 + text.count(","))),
    "question": Check("It should end with a question.", lambda text: share(("?" in text, text[-1] == "?"))),
    "quoted": Check(
        "It should be in double quotes.", lambda text: share((text[0] in '"“', text[-1] in '"”'))
    ),
}
