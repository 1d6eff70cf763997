"""Loads scenario files, and checks each tool and argument name against the agent."""

import contextlib
import os
import re
from collections.abc import Iterable, Iterator
from dataclasses import dataclass
from pathlib import Path

from boltvoice.agent.definition import Agent
from boltvoice.agent.handover import successors
from boltvoice.agent.loader import load_agent
from boltvoice.agent.tools import Tool
from boltvoice.chat.wire import tool_to_wire, tools_from_wire
from boltvoice.errors import InputError
from boltvoice.evals.scenarios.format import DeclaredAgent, ScenarioFile, Script, Tools, Turn
from boltvoice.speech.audio_files import read_audio
from boltvoice.yaml_fields import suggestion
from boltvoice.yaml_files import Keys, Lines, read_yaml

BUNDLED = Path(__file__).parent / "bundled"


@dataclass(frozen=True, slots=True)
class Scenario:
    path: Path
    agent: Agent
    script: Script
    shared: Tools
    """The canned results at the top of its file."""
    lines: tuple[int, ...]
    """The line of each turn."""

    @property
    def id(self) -> str:
        return f"{self.path.stem}/{self.script.name}"

    def recording(self, turn: Turn) -> Path:
        return _beside(self.path, turn.audio)


def tools_of(agent: Agent) -> dict[str, Tool]:
    """Return its tools by name, with those of the agents that it may hand over to."""
    return {tool.name: tool for one in (*successors(agent), agent) for tool in one.tools}


def read_scenarios(path: Path, agent: Agent | None = None) -> list[Scenario]:
    """Return the scenarios of a file or a folder. `agent` replaces the agents that they name.

    Raises `InputError`, naming the file and line.
    """
    if not path.is_dir():
        return _read_file(path, agent)
    files = [file for file in sorted(path.iterdir()) if file.suffix.lower() in (".yaml", ".yml")]
    # macOS and editors leave hidden copies beside a file.
    if not (files := [file for file in files if not file.name.startswith(".")]):
        raise InputError(f"There is no .yaml file in {path}. Name a scenario file, or a folder of them.")
    if len({file.stem for file in files}) < len(files):
        raise InputError(f"Two files in {path} differ only in .yaml and .yml. Rename one.")
    return [scenario for file in files for scenario in _read_file(file, agent)]


def _read_file(path: Path, agent: Agent | None) -> list[Scenario]:
    file, lines = read_yaml(path, ScenarioFile)
    with _blaming(lines, ("agent",)):
        agent = agent or _agent_of(file.agent, path)
    names = _Names(agent, lines)
    names.check_canned(file.tools, ())
    scenarios: dict[str, Scenario] = {}
    for number, script in enumerate(file.scenarios):
        at = ("scenarios", number)
        if script.name in scenarios:
            raise lines.error(at, f"another scenario is called {script.name!r}. Rename one.")
        if not any(turn.expect for turn in script.turns):
            raise lines.error(at, "nothing would be scored. Give a turn an 'expect'.")
        if script.turns[0].update:
            raise lines.error((*at, "turns", 0), "no call is pending yet. Put a 'user' turn first.")
        names.check_canned(script.tools, at)
        for index, turn in enumerate(script.turns):
            names.check_turn(turn, (*at, "turns", index))
            if turn.audio:
                with _blaming(lines, (*at, "turns", index, "audio")):
                    read_audio(_beside(path, turn.audio))
        where = tuple(lines.of(*at, "turns", index) for index in range(len(script.turns)))
        scenarios[script.name] = Scenario(path, agent, script, file.tools, where)
    return list(scenarios.values())


def _agent_of(given: str | DeclaredAgent | None, path: Path) -> Agent:
    if given is None:
        raise InputError("no agent is named. Add a line such as 'agent: my_agent.py', or use --agent.")
    if isinstance(given, str):
        is_file = re.search(r"\.py(:\w+)?$", given, re.IGNORECASE)
        return load_agent(str(_beside(path, given)) if is_file else given)
    tools = [Tool(**declared.model_dump()) for declared in given.tools]
    tools_from_wire([tool_to_wire(tool.spec) for tool in tools])  # It refuses a schema that no model can use.
    return Agent(given.instructions, tools=tools, language=given.language, greeting=given.greeting)


def _beside(path: Path, name: str) -> Path:
    """Return a file that the scenario file names.

    One that was written on Windows reads the same elsewhere.
    """
    return path.parent / os.path.expanduser(name.replace("\\", "/"))  # noqa: PTH111


@contextlib.contextmanager
def _blaming(lines: Lines, keys: Keys) -> Iterator[None]:
    try:
        yield
    except (ValueError, OSError) as error:  # An `InputError`, or a name that no file can have.
        raise lines.error(keys, str(error)) from error


class _Names:
    """Checks tool and argument names. A misspelt one would otherwise pass for the model's mistake."""

    def __init__(self, agent: Agent, lines: Lines) -> None:
        self._tools = tools_of(agent)
        self._agents = [one.name for one in (agent, *successors(agent)) if one.name]
        self._lines = lines

    def check_turn(self, turn: Turn, at: Keys) -> None:
        self.check_canned(turn.tools, at)
        for name in turn.update:
            self._check(name, (), (*at, "update"))
        if turn.expect is None:
            return
        self._check_agent(turn.expect.hands_over, (*at, "expect", "hands_over"))
        for name in turn.expect.may_call:
            self._check(name, (), (*at, "expect", "may_call"))
        for index, calls in enumerate(turn.expect.call):
            for name, arguments in ({calls: {}} if isinstance(calls, str) else calls).items():
                self._check(name, arguments, (*at, "expect", "call", index, name))

    def check_canned(self, tools: Tools, at: Keys) -> None:
        for name, results in tools.items():
            self._check(name, (), (*at, "tools", name))
            for index, canned in enumerate(results):
                self._check(name, canned.when, (*at, "tools", name, index, "when"))
                self._check_agent(canned.hands_over, (*at, "tools", name, index, "hands_over"))
                for cancelled in canned.cancels:
                    self._check(cancelled, (), (*at, "tools", name, index, "cancels"))

    def _check_agent(self, name: str, at: Keys) -> None:
        if name and name not in self._agents:
            raise self._lines.error(
                at, f"no tool refers to an agent {name!r}. {suggestion(name, self._agents)}"
            )

    def _check(self, name: str, arguments: Iterable[str], at: Keys) -> None:
        if name not in self._tools:
            raise self._lines.error(at, f"the agent has no tool {name!r}. {suggestion(name, self._tools)}")
        schema = self._tools[name].parameters
        known = schema.get("properties")
        if not isinstance(known, dict) or schema.get("additionalProperties"):
            return
        for key in arguments:
            if key not in known:
                message = f"{name} has no argument {key!r}. {suggestion(key, known)}"
                raise self._lines.error((*at, key), message)
