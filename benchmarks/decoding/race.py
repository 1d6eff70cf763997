"""Timing each row on every side, interleaved."""

import random
import statistics
import sys
import tempfile
from dataclasses import dataclass, replace
from pathlib import Path

from decoding.llama import Build, Settings
from decoding.sides import started

READ, GENERATED = 512, 16
FINALISTS, READING_ROUNDS = 2, 3


@dataclass(frozen=True)
class Row:
    name: str
    tokens: int
    """In each pass."""
    passes: int = 1
    outputs: int = 1
    """How many of a pass's last tokens get logits."""


SHORT_ROWS = (
    *(Row(f"batch_{count}", count) for count in (1, 2, 4, 8, 16, 32)),
    *(Row(f"verify_{count}", count, outputs=count) for count in (4, 8)),
    Row("generate", 1, passes=GENERATED),
)
READING = Row("read", READ)


def rivals(library, batches):
    return [
        ("native", Build(library, repack), Settings(flash, batch))
        for repack in (False, True)
        for flash in (True, False)
        for batch in batches
    ]


def race(model, depth, rows, own_choices, library, rounds):
    """For each row, the fastest side of each name, and its median seconds.

    The first round tries all the rival's settings, and the others its best two for that row.
    """
    tokens = random.Random(depth).choices(range(1000, 40_000), k=depth + READ)
    choices = own_choices + rivals(library, (512, 128) if READING in rows else (512,))
    with started(model, depth + READ + 256, choices) as sides, tempfile.TemporaryDirectory() as folder:
        prepare = _filled(model, sides, tokens[:depth], Path(folder))
        results = {}
        for row in rows:
            batches = [tokens[depth + row.tokens * each :][: row.tokens] for each in range(row.passes)]
            # The size of llama.cpp's batches matters only to a prompt that is longer than they are.
            times = {s: [] for s in sides if s.name != "native" or row == READING or s.settings.batch == 512}
            for _ in range(min(rounds, READING_ROUNDS) if row == READING else rounds):
                for side, own in times.items():
                    prepare(side)
                    own.append(side("time", depth, batches, row.outputs))
                ranked = sorted(times, key=lambda side: statistics.median(times[side]))
                for side in [side for side in ranked if side.name == "native"][FINALISTS:]:
                    del times[side]
            results[row] = {s.name: (s, statistics.median(times[s])) for s in reversed(ranked) if s in times}
            shown = ", ".join(f"{name} {1000 * took:,.0f} ms" for name, (_, took) in results[row].items())
            print(f"  depth {depth}, {row.name}: {shown}", file=sys.stderr, flush=True)
        return results


def _filled(model, sides, tokens, folder):
    """Fill every side's KV cache, and return a function that makes a side ready to be timed.

    Ours reads the tokens, as in a conversation. The others restore a file of the same, which saves minutes
    and suits them: a sliding window then takes up the fewest cells.
    """
    (ours,) = (side for side in sides if side.name == "ours")
    ours("decode", tokens)
    ours("save", folder / "True")
    with started(model, len(tokens) + 256, [("", ours.build, replace(ours.settings, flash=False))]) as (
        other,
    ):
        other("decode", tokens)  # Without flash attention, the cache has another layout.
        other("save", folder / "False")

    def prepare(side):
        if side != ours:
            side("restore", folder / str(side.settings.flash))

    for side in sides:
        prepare(side)
        side("time", len(tokens), [tokens[:8]], 8)
    return prepare
