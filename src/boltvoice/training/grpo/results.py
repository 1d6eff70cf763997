"""Held-out scores before and after, with paired intervals."""

from collections import Counter
from collections.abc import Mapping, Sequence
from statistics import fmean
from typing import Any

from boltvoice.evals.statistics import gain_interval
from boltvoice.tasks.families import needs_call
from boltvoice.tasks.task import Reply, Task
from boltvoice.training.grpo.codec import Rollout

Record = Mapping[str, Any]

# A reply that hedges every way at once is the likeliest to pass many tasks.
_HEDGES = ("Sorry, I can't do that.", "Hello! You're welcome. Goodbye. Which one?", "I'm working on it.")
_COMMONEST = 10


def shown(rollout: Rollout) -> dict[str, object]:
    reply = rollout.reply
    calls = [{"name": call.name, "arguments": call.arguments} for call in reply.calls]
    parts = {"reasoning": reply.reasoning, "calls": calls, "malformed": reply.malformed}
    return {
        "text": reply.text,
        **{key: part for key, part in parts.items() if part},
        "tokens": rollout.tokens,
    }


def record(environment: str, task: Task, rollout: Rollout) -> Record:
    verdict = task.verify(rollout.reply)
    return {
        "environment": environment,
        "id": task.id,
        "case": task.id.rsplit("/", 2)[0] if task.family == "scenarios" else task.id,
        "kind": task.kind,
        "thinking": task.prompt.thinking,
        "asked": task.prompt.messages[-1].content,
        **shown(rollout),
        "passed": verdict.passed,
        "reason": verdict.reason,
    }


def answers_to(records: Sequence[Record], tasks: Sequence[tuple[str, Task]]) -> bool:
    asked = [(environment, task.id, task.prompt.messages[-1].content) for environment, task in tasks]
    return asked == [(each["environment"], each["id"], each["asked"]) for each in records]


def summary(tasks: Sequence[Task], before: Sequence[Record], after: Sequence[Record]) -> dict[str, Any]:
    """`before` and `after` have a record for each of `tasks`. The totals are over cases."""
    if not tasks:
        return {"n": 0, "before": None, "after": None, "gain_interval": None, "environments": {}}
    environments: dict[str, list[int]] = {}
    turns: dict[str, list[int]] = {}
    for index, (task, each) in enumerate(zip(tasks, before, strict=True)):
        environments.setdefault(each["environment"], []).append(index)
        if each["environment"] == "tool_calling":
            turns.setdefault("needs_call" if needs_call(task) else "needs_none", []).append(index)

    def compared(chosen: Sequence[int]) -> dict[str, Any]:
        return _compared([before[index] for index in chosen], [after[index] for index in chosen])

    return {
        **_compared(before, after),
        "environments": {name: compared(chosen) for name, chosen in environments.items()},
        "tool_turns": {name: compared(chosen) for name, chosen in turns.items()},
        "best_constant": _best_constant(tasks, [*before, *after]),
    }


def _compared(before: Sequence[Record], after: Sequence[Record]) -> dict[str, Any]:
    first, second = _by_case(before), _by_case(after)
    return {
        "n": len(first),
        "before": fmean(first),
        "after": fmean(second),
        "gain_interval": gain_interval(first, second),
        "tokens_before": fmean(each["tokens"] for each in before),
        "tokens_after": fmean(each["tokens"] for each in after),
    }


def _by_case(records: Sequence[Record]) -> list[float]:
    """A task in two modes, or the turns of one scenario, are not independent, so they get one score."""
    passed: dict[tuple[str, str], list[bool]] = {}
    for each in records:
        passed.setdefault((each["environment"], each["case"]), []).append(each["passed"])
    return [fmean(modes) for modes in passed.values()]


def _best_constant(tasks: Sequence[Task], records: Sequence[Record]) -> dict[str, Any]:
    """The best score of any one reply to every task, among hedges and the model's own commonest replies."""
    commonest = Counter(each["text"] for each in records if each["passed"]).most_common(_COMMONEST)
    candidates = (*_HEDGES, *(text for text, _ in commonest))
    scores = {text: fmean(task.verify(Reply(text)).passed for task in tasks) for text in candidates}
    best = max(scores, key=scores.__getitem__)
    return {"reply": best, "score": scores[best]}
