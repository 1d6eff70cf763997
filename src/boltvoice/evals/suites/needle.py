"""`needle`: finding a few planted facts in a long, generated logbook.

The answers are words, not numbers, so that a model in conversational mode has only one way to say them. Six
questions share each logbook, so an engine reads it once.
"""

import bisect
import itertools
import random
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from boltvoice.chat.messages import Message, Prompt
from boltvoice.errors import InputError
from boltvoice.evals.expectations import Expect, check
from boltvoice.evals.suite import Case, Outcome, Sources, Suite
from boltvoice.evals.trial import Trial

LOGBOOKS = 4
_SHORTEST, _LONGEST = 512, 1 << 20
_TOKENS_A_LINE = 8  # Fewer than any tokenizer takes, so that there is always enough filler.
_INSTRUCTIONS = "Answer from the logbook, in one short sentence."
_SECRETS = (
    "walrus falcon badger otter heron lizard beaver penguin giraffe dolphin leopard sparrow camel rabbit "
    "turtle zebra panda salmon weasel parrot donkey spider lobster pigeon"
)
_SPICES = "cumin ginger nutmeg saffron fennel paprika vanilla cinnamon turmeric oregano basil thyme"
_KEEPERS = "Amara Boris Chen Dalia Emeka Freya Gustav Hana Imran Jonas Keiko Lucia"
_WHO = ("The porter", "The gardener", "A visitor", "The night guard", "The caretaker", "A neighbour")
_DID = ("swept", "painted", "inspected", "measured", "tidied", "photographed", "repaired", "aired")
_WHAT = ("the east stairs", "the long hall", "the attic", "the front porch", "the library", "the shed")
_WHEN = ("before dawn", "at noon", "after the rain", "in the evening", "once again", "without any hurry")


@dataclass(frozen=True, slots=True)
class Question:
    category: str
    text: str
    answers: tuple[str, ...]


@dataclass(frozen=True, slots=True)
class Logbook:
    filler: tuple[str, ...]
    needles: tuple[str, ...]
    """Spread evenly through the filler, in this order."""
    questions: tuple[Question, ...]

    def prompt(self, question: Question, lines: int) -> Prompt:
        """With only the first `lines` of the filler."""
        text = list(self.filler[:lines])
        for index, needle in reversed(list(enumerate(self.needles))):
            text.insert(round(lines * (index + 0.5) / len(self.needles)), needle)
        asked = f"Logbook:\n{' '.join(text)}\n\nQuestion: {question.text}"
        return Prompt((Message("system", _INSTRUCTIONS), Message("user", asked)))


def logbook(seed: str, length: int) -> Logbook:
    """Return a logbook of about `length` tokens. Its needles and questions do not depend on the length."""
    rng = random.Random(seed)
    secrets, spices, keepers = (_shuffled(pool, rng) for pool in (_SECRETS, _SPICES, _KEEPERS))
    needles, questions = [], []
    for thing, secret in zip(("password for the gate", "name of the new boat"), secrets, strict=False):
        needles.append(f"The {thing} is {secret}.")
        questions.append(Question("single", f"What is the {thing}?", (secret,)))
    lockers = list(zip(itertools.islice(keepers, 6), secrets, strict=False))
    needles += [f"The code word for {keeper}'s locker is {secret}." for keeper, secret in lockers]
    for keeper, secret in lockers[:2]:
        questions.append(Question("multi_key", f"What is the code word for {keeper}'s locker?", (secret,)))
    for dish in ("soup", "pie"):
        wanted = tuple(itertools.islice(spices, 3))
        needles += [f"The cook put {spice} in the {dish}." for spice in wanted]
        questions.append(
            Question("multi_value", f"Which three things did the cook put in the {dish}?", wanted)
        )
    rng.shuffle(needles)
    filler = (" ".join(map(rng.choice, (_WHO, _DID, _WHAT, _WHEN))) for _ in range(length // _TOKENS_A_LINE))
    return Logbook(tuple(f"{line}." for line in filler), tuple(needles), tuple(questions))


def _shuffled(pool: str, rng: random.Random) -> Iterator[str]:
    return iter(rng.sample(pool.split(), len(pool.split())))


def _expected(question: Question) -> Expect:
    """Naming any other candidate fails, so that a list of them all earns nothing."""
    others = [word for word in f"{_SECRETS} {_SPICES}".split() if word not in question.answers]
    return Expect(says=list(question.answers), never_says=[" | ".join(others)])


async def _play(book: Logbook, question: Question, length: int, trial: Trial) -> list[Outcome]:
    longest = max(book.questions, key=lambda each: len(each.text))
    sizes = range(len(book.filler) + 1)
    too_many = bisect.bisect_right(sizes, length, key=lambda lines: trial.count(book.prompt(longest, lines)))
    prompt = book.prompt(question, max(0, too_many - 1))
    reply = await trial.ask(prompt)
    verdict = check(_expected(question), reply, prompt)
    return [Outcome(float(verdict.passed), verdict.reason)]


def _cases(sources: Sources) -> Sequence[Case]:
    length = sources.length
    if not _SHORTEST <= length <= _LONGEST:
        raise InputError(f"The needle suite needs a --length from {_SHORTEST} to {_LONGEST:,} tokens.")
    cases = []
    for number in range(LOGBOOKS):
        book = logbook(f"needle {sources.seed} {number}", length)
        for index, question in enumerate(book.questions):
            sample = book.prompt(question, len(book.filler) * 3 // 4).messages[-1].content
            content = f"{length} tokens\n{sample}\n{question.answers}"
            play = partial(_play, book, question, length)
            cases.append(Case(f"logbook{number}-{index}", question.category, play, content))
    return cases


SUITE = Suite("needle", "context", "Finds facts planted in a long, generated text.", _cases, max_tokens=64)
