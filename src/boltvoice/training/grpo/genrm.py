"""GenRM: a judge scores a group's replies against each other, and then the shorter ones gain."""

import asyncio
import logging
import re
from collections.abc import Sequence

from boltvoice.errors import ContextOverflowError
from boltvoice.tasks.judge import USUAL_PRINCIPLE, Comparison, Judge
from boltvoice.tasks.task import Reply, Task
from boltvoice.training.grpo.recipe import LengthAdjustment

logger = logging.getLogger(__name__)

_CODE_BLOCK = re.compile(r"```.*?```", re.DOTALL)
_ORNAMENT = re.compile(
    r"^[ \t]*(?:#{1,6}|[-*+]|\d+[.)])[ \t]|\*\*[^*\n]+\*\*|[\u2600-\u27bf\U0001f300-\U0001faff]", re.MULTILINE
)


async def judged(judge: Judge, task: Task, replies: Sequence[Reply]) -> list[float]:
    """Return each reply's mean score, from 1 to 5, against the one before it and the one after it."""

    async def compare(first: Reply, second: Reply) -> Comparison:
        if first.text == second.text and not (first.calls or second.calls):
            return Comparison()
        try:
            return await judge.compare(task.prompt.messages, first, second, task.principle or USUAL_PRINCIPLE)
        except ContextOverflowError:  # A resumed run would meet the same pair again.
            logger.warning("Two replies to %s are too long for the judge, and count as a tie.", task.id)
            return Comparison()

    ring = zip(replies, [*replies[1:], *replies[:1]], strict=True)
    pairs = [each.scores for each in await asyncio.gather(*(compare(*pair) for pair in ring))]
    return [(pairs[index][0] + pairs[index - 1][1]) / 2 for index in range(len(replies))]


def adjusted(scores: Sequence[float], replies: Sequence[Reply], length: LengthAdjustment) -> list[float]:
    """Return the scores after NeMo Gym's group-relative length adjustment. Lengths are in characters."""
    reasoning = [len(reply.reasoning.strip()) for reply in replies]
    answers = [len(reply.text.strip()) for reply in replies]
    result = list(scores)

    threshold = sorted(scores, reverse=True)[max(0, int(len(scores) * length.top_percentile) - 1)]
    for sizes, bonus in ((reasoning, length.reasoning_bonus), (answers, length.answer_bonus)):
        shortest = min((at for at, size in enumerate(sizes) if size), key=sizes.__getitem__, default=None)
        if shortest is not None and result[shortest] >= threshold:
            result[shortest] += bonus

    styles = [_style_density(reply.text) for reply in replies]
    for values, weight in ((reasoning, length.reasoning), (answers, length.answer), (styles, length.style)):
        result = [
            score + weight * lead for score, lead in zip(result, _relative_brevity(values), strict=True)
        ]
    return result


def _relative_brevity(values: Sequence[float]) -> list[float]:
    """Return how far each length is below the mean, as a share of the range. They add up to zero."""
    spread, mean = max(values) - min(values), sum(values) / len(values)
    return [(mean - value) / spread if spread else 0.0 for value in values]


def _style_density(text: str) -> float:
    prose = _CODE_BLOCK.sub("", text).strip()
    return len(_ORNAMENT.findall(prose)) / len(prose) if prose else 0.0
