"""Seeded mutation of good inputs, under a cap on memory and time.

Hypothesis spends longer making an example than a parser does reading it, and these tests need thousands.
`BOLTVOICE_FUZZ=100` runs a hundred times as many rounds. A failure names its round, which is its seed.
"""

import contextlib
import copy
import os
import random

import psutil
import pytest

from boltvoice.errors import InputError

EFFORT = int(os.environ.get("BOLTVOICE_FUZZ", "1"))
pytestmark = pytest.mark.timeout(120 * EFFORT)
"""For a test module to import."""

_MEMORY = 500_000_000

ODD_CHARACTERS = "\0\x1b\x7f\x85\xa0\r\t\u200b\u200d\u2028\u202e\ufeff\ufffd\u0301²½Ⅷ٣７İß😀字\U0010ffff"
ODD_VALUES = (
    *(None, True, False, 0, 1, -1, 3, 0.5, -0.0, 2**31, 2**64, 10**400, 1e308, -1e308, float("inf")),
    *("", " ", "a", "#", "0", "null", "{}", "[]", "<|turn>", '<|"|>', '"\\', ODD_CHARACTERS),
    *([], [[]], [None], [""], [1, "a"], [{}], {}, {"": {}}, {"type": None}),
)


def fuzz(rounds, make, check):
    """Run `check(make(random))` each round. It may raise `InputError`, though not in every round."""
    refused = 0
    with capped_memory():
        for seed in range(rounds * EFFORT):
            case = make(random.Random(seed))
            try:
                check(case)
            except InputError:
                refused += 1
            except Exception as error:
                error.add_note(f"Round {seed}: {case!a:.2000}")
                raise
    assert refused < rounds * EFFORT


@contextlib.contextmanager
def capped_memory():
    """Where the system enforces it (Linux), a runaway allocation raises `MemoryError`."""
    process = psutil.Process()
    if not hasattr(process, "rlimit"):
        yield
        return
    soft, hard = process.rlimit(psutil.RLIMIT_DATA)
    cap = process.memory_info().data + _MEMORY
    process.rlimit(psutil.RLIMIT_DATA, (cap if soft == psutil.RLIM_INFINITY else min(cap, soft), hard))
    try:
        yield
    finally:
        process.rlimit(psutil.RLIMIT_DATA, (soft, hard))


def mutated_text(rng, text, fragments):
    """`text` with a few stretches dropped, repeated, or replaced by fragments and odd characters."""
    for _ in range(rng.randint(1, 4)):
        start = rng.randint(0, len(text))
        end = start + rng.choice((0, 0, 1, 3, 12, len(text)))
        middle = rng.choice(
            ("", text[start:end] * 2, rng.choice(ODD_CHARACTERS), *rng.choices(fragments, k=4))
        )
        text = text[:start] + middle * rng.choice((1, 1, 1, 1, 2, 25)) + text[end:]
    return text


def mutated_json(rng, value, keys=(), values=()):
    """A copy of an object or list, with a few members dropped, added, or replaced by odd ones."""
    value = copy.deepcopy(value)
    for _ in range(rng.choice((1, 1, 2, 3))):
        holders = list(_holders(value))
        holder = rng.choice(holders)
        pool = rng.choice((ODD_VALUES, values or ODD_VALUES, holders))
        other = copy.deepcopy(rng.choice(pool))
        places = list(holder) if isinstance(holder, dict) else range(len(holder))
        action = rng.choice(("drop", "add", "replace", "replace")) if places else "add"
        if action == "drop":
            del holder[rng.choice(places)]
        elif action == "replace":
            holder[rng.choice(places)] = other
        elif isinstance(holder, dict):
            holder[rng.choice(keys or ["a"])] = other
        else:
            holder.append(other)
    return value


def in_pieces(rng, text):
    cuts = sorted(rng.choices(range(len(text) + 1), k=len(text) // 3))
    return [text[start:end] for start, end in zip([0, *cuts], [*cuts, len(text)], strict=True)]


def _holders(value):
    if isinstance(value, dict | list):
        yield value
        for member in value.values() if isinstance(value, dict) else value:
            yield from _holders(member)
