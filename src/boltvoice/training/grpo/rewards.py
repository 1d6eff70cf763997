"""The reward of each rollout in a group: its verdict or its judge's score, less penalties."""

from collections.abc import Sequence
from dataclasses import dataclass

from boltvoice.tasks.judge import Judge
from boltvoice.tasks.task import Task, Verdict
from boltvoice.training.grpo import genrm
from boltvoice.training.grpo.codec import Rollout
from boltvoice.training.grpo.recipe import Penalties, Rewards


@dataclass(frozen=True, slots=True)
class Scored:
    rollout: Rollout
    verdict: Verdict
    reward: float


async def score_group(
    task: Task, rollouts: Sequence[Rollout], rewards: Rewards, judge: Judge | None
) -> list[Scored]:
    """A rollout that was cut off stays in its group, and fails."""
    replies = [rollout.reply for rollout in rollouts]
    verdicts = [task.verify(reply) for reply in replies]
    if task.principle is None:
        earned = [each.credit if rewards.partial_credit else float(each.passed) for each in verdicts]
    else:
        assert judge is not None
        # What fails the screen is not judged at all, so silence cannot win by its brevity.
        fit = [reply for reply, verdict in zip(replies, verdicts, strict=True) if verdict.passed]
        scores = iter(
            genrm.adjusted(await genrm.judged(judge, task, fit), fit, rewards.length) if fit else ()
        )
        earned = [max(0.0, next(scores) - 1) / 4 if verdict.passed else 0.0 for verdict in verdicts]
    return [
        Scored(rollout, verdict, value - penalty(task, rollout, rewards.penalties))
        for rollout, verdict, value in zip(rollouts, verdicts, earned, strict=True)
    ]


def penalty(task: Task, rollout: Rollout, penalties: Penalties) -> float:
    reply, offered = rollout.reply, {tool.name for tool in task.prompt.tools}
    return (
        penalties.empty_answer * (not reply.text and not reply.tried_to_call)
        + penalties.malformed_thought * rollout.malformed_thought
        + penalties.invalid_call * (bool(reply.malformed) or any(c.name not in offered for c in reply.calls))
        + penalties.repaired_call * any(call.repaired for call in reply.calls)
    )
