"""A drafter's measured acceptance and speed, on the held-out replies that do not loop."""

from collections.abc import Sequence
from dataclasses import dataclass

from boltvoice.training.rollouts import DecodeStats, Rollout


@dataclass(frozen=True, slots=True)
class Pair:
    """The greedy replies to one prompt, without the drafter and with it."""

    plain: Rollout
    plain_effort: DecodeStats
    drafted: Rollout
    drafted_effort: DecodeStats

    @property
    def counts(self) -> bool:
        return not (self.plain.loops or self.drafted.loops) and len(self.drafted.reply) > 1


@dataclass(frozen=True, slots=True)
class Report:
    """A rate is None if no reply counts."""

    model: str
    drafter: str
    held_out: int
    unchanged: int
    """How many of the held-out replies are the same with the drafter, token for token."""
    counted: int
    tokens_a_step: float | None
    tokens_a_step_pytorch: float | None
    tokens_a_second: float | None
    tokens_a_second_without: float | None


def summarise(model: str, drafter: str, pairs: Sequence[Pair], pytorch_steps: int) -> Report:
    """`pytorch_steps` is the total for the drafted replies that count."""
    counted = [pair for pair in pairs if pair.counts]
    plain, drafted = [pair.plain_effort for pair in counted], [pair.drafted_effort for pair in counted]
    tokens = sum(each.tokens for each in drafted)
    return Report(
        model,
        drafter,
        held_out=len(pairs),
        unchanged=sum(pair.plain == pair.drafted for pair in pairs),
        counted=len(counted),
        tokens_a_step=_rate(tokens, sum(each.steps for each in drafted)),
        tokens_a_step_pytorch=_rate(tokens, pytorch_steps),
        tokens_a_second=_rate(tokens, sum(each.seconds for each in drafted)),
        tokens_a_second_without=_rate(
            sum(each.tokens for each in plain), sum(each.seconds for each in plain)
        ),
    )


def describe(report: Report) -> list[str]:
    lines = [f"Wrote {report.drafter}. Use it with --drafter."]
    if report.tokens_a_step and report.tokens_a_second and report.tokens_a_second_without:
        speed = report.tokens_a_second / report.tokens_a_second_without
        lines += [
            f"On {report.model}, greedy, over the {report.counted} of {report.held_out} held-out replies "
            "that do not loop:",
            f"  {report.tokens_a_step:.2f} tokens a step in llama.cpp, "
            f"and {report.tokens_a_step_pytorch:.2f} in PyTorch",
            f"  {report.tokens_a_second:.1f} tokens/s with the drafter and "
            f"{report.tokens_a_second_without:.1f} without: {speed:.2f} times the speed on this machine",
        ]
    elif report.held_out:
        lines.append("Every held-out reply loops or is empty, so tokens a step were not measured.")
    if report.held_out:
        lines.append(f"{report.unchanged} of {report.held_out} replies are the same with the drafter.")
    if report.unchanged < report.held_out:
        lines.append("The model checks every token, but rounds differently in a batch, which tips near ties.")
    return lines


def _rate(amount: float, per: float) -> float | None:
    return round(amount / per, 3) if per else None
