"""Scenarios as a suite: a case for each scenario, and an outcome for each turn that expects something."""

import contextlib
import hashlib
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path

from boltvoice.agent.handover import successors
from boltvoice.agent.state import described
from boltvoice.agent.values import plain_data
from boltvoice.chat.messages import Prompt
from boltvoice.chat.notation import compact
from boltvoice.errors import InputError
from boltvoice.evals.expectations import Expect, check, check_course
from boltvoice.evals.scenarios.loader import BUNDLED, Scenario, read_scenarios
from boltvoice.evals.scenarios.player import Player
from boltvoice.evals.suite import Case, Outcome, Sources, Suite
from boltvoice.evals.trial import Exchange, Mode, Trial
from boltvoice.tasks.judge import Judge
from boltvoice.tasks.task import Reply, Verdict, failed

_SETTING_SHOWN = 4000


def suite_of(path: Path) -> Suite:
    """Return the suite of a scenario file, or of a folder of them."""

    def cases(sources: Sources) -> Sequence[Case]:
        return _cases(read_scenarios(path, sources.agent), sources)

    return Suite(path.resolve().stem, "scenarios", f"The scenarios in {path.resolve().name}.", cases)


def _bundled_cases(sources: Sources) -> Sequence[Case]:
    if sources.agent is None:
        return _cases(read_scenarios(BUNDLED), sources)
    files = {file.stem: file for file in sorted(BUNDLED.rglob("*.yaml"))}
    if sources.agent.name not in files:
        raise InputError(
            f"The bundled scenarios are for the agents {', '.join(files)}. "
            f"For {sources.agent.name or 'your own'}, write a file and run: boltvoice eval FILE.yaml"
        )
    return _cases(read_scenarios(files[sources.agent.name], sources.agent), sources)


def _cases(scenarios: Sequence[Scenario], sources: Sources) -> list[Case]:
    settings = {path: _setting(last) for path, last in {each.path: each for each in scenarios}.items()}
    cases = []
    for scenario in scenarios:
        turns = scenario.script.turns
        script = scenario.script.model_dump(
            exclude_defaults=True, exclude={"turns": {"__all__": {"example"}}}
        )
        recordings = [_digest(scenario.recording(turn).read_bytes()) for turn in turns if turn.audio]
        content = f"{settings[scenario.path]}\n{compact([script, recordings, sources.real_tools])}"
        requests = len(turns) + sum(bool(turn.expect and turn.expect.calls) for turn in turns)
        play = partial(_play, scenario, sources.real_tools)
        mode = Mode(scenario.agent.thinking is True, scenario.agent.conversational)
        cases.append(Case(scenario.id, scenario.script.category, play, content, requests, mode))
    return cases


def _setting(scenario: Scenario) -> str:
    """Return what a file's scenarios share. Each case holds a copy, so a long one is cut."""
    agent = scenario.agent
    tools = [(tool.spec, tool.confirm) for tool in agent.tools]
    shared: list[object] = [
        agent.instructions,
        tools,
        described(agent.state),
        agent.language,
        agent.vocabulary,
        scenario.shared,
    ]
    shared += filter(None, [agent.greeting])
    shared += [
        [one.instructions, one.greeting, [tool.spec for tool in one.tools]] for one in successors(agent)
    ]
    text = compact(plain_data(shared))
    return f"{text[:_SETTING_SHOWN]} {_digest(text.encode())}"


def _digest(data: bytes) -> str:
    return hashlib.sha256(data).hexdigest()[:16]


async def _play(scenario: Scenario, real_tools: bool, trial: Trial) -> list[Outcome]:
    turns = scenario.script.turns
    if not (trial.judge or any(turn.expect and turn.expect.has_rules for turn in turns)):
        raise InputError("This scenario has only judged criteria. Name a model with --judge.")
    outcomes: list[Outcome] = []
    async with contextlib.aclosing(Player(scenario, trial, real_tools=real_tools)) as player:
        greeting = Reply(await player.greeting())
        for turn, line in zip(turns, scenario.lines, strict=True):
            had_ended, exchanges = player.ended, await player.play(turn)
            if turn.expect and (turn.expect.has_rules or trial.judge):
                verdict = failed("The conversation had ended.")
                if not had_ended:
                    verdict = await _verdict(turn.expect, exchanges, trial.judge)
                if verdict.passed:
                    verdict = check_course(turn.expect, player.handed_to, player.ended)
                where = f"{scenario.path.name}, line {line} ({turn.label[:60]})"
                reason = "" if verdict.passed else f"{where}: {verdict.reason}"
                outcomes.append(Outcome(float(verdict.passed), reason))
    # The model has no part in a greeting, so a right one earns no point.
    if (expect := scenario.script.greeting) and not (verdict := check(expect, greeting, Prompt(()))).passed:
        outcomes[0] = Outcome(
            0.0, f"{scenario.path.name}, the greeting: {verdict.reason} {outcomes[0].reason}".strip()
        )
    if not trial.judge:
        # A turn with only a criterion has no outcome of its own, so the first one speaks for every turn.
        unjudged = [float(bool(turn.expect.judge)) for turn in turns if turn.expect]
        outcomes[0] = replace(outcomes[0], measures={"unjudged": unjudged})
    return outcomes


async def _verdict(expect: Expect, exchanges: Sequence[Exchange], judge: Judge | None) -> Verdict:
    if not exchanges:
        return failed("No call of that tool was pending.")
    # From the generations, because a conversation covers a model's silence with an apology of its own.
    replies, last = [exchange.reply for exchange in exchanges], exchanges[-1]
    whole = Reply(
        text=" ".join(reply.text for reply in replies if reply.text),
        calls=tuple(call for reply in replies for call in reply.calls),
        malformed=tuple(text for reply in replies for text in reply.malformed),
        cut_off=last.reply.cut_off,
    )
    verdict = check(expect, whole, last.prompt)
    for criterion in expect.judge:
        if judge and verdict.passed:
            verdict = await judge.check((*last.prompt.messages, last.reply.message), criterion)
    return verdict


SUITE = Suite(
    "scenarios", "scenarios", "Scripted conversations with the example agents.", _bundled_cases, 128
)
