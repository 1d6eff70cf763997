"""The agents that a conversation may be handed over to, and recognising one in a stored conversation."""

import contextlib
import hashlib
import inspect
import logging
from collections.abc import Iterator
from dataclasses import dataclass
from functools import partial
from typing import Any

from boltvoice.agent.definition import Agent
from boltvoice.agent.events import Record
from boltvoice.agent.tools.base import FunctionTool, Tool

logger = logging.getLogger(__name__)


@dataclass(frozen=True, slots=True)
class AgentChanged(Record):
    """After a handover, and after a reset that undoes one."""

    agent: Agent


def key_of(agent: Agent) -> str:
    """Return what the store knows an agent by. One with a name is still known after it has been edited."""
    return agent.name or hashlib.sha256(agent.instructions.encode(errors="replace")).hexdigest()[:16]


def agents_named_by(tool: Tool) -> list[Agent]:
    """Return the agents that a tool's code refers to, directly or in a dict or a list."""
    found: list[Agent] = []
    for value in _referred_to(tool.function) if isinstance(tool, FunctionTool) else ():
        values = value.values() if type(value) is dict else value if type(value) in (list, tuple) else [value]
        found += [one for one in values if isinstance(one, Agent)]
    return found


def successors(agent: Agent) -> list[Agent]:
    """Return the agents that its tools refer to, and theirs in turn."""
    found = [agent]
    for one in found:
        for named in (named for tool in one.tools for named in agents_named_by(tool)):
            found += [] if named in found else [named]
    return found[1:]


def find_successor(first: Agent, key: str) -> Agent | None:
    for agent in (first, *successors(first)):
        if key_of(agent) == key:
            return agent
    logger.warning("This conversation was handed to an agent that no tool refers to, so the first goes on.")
    return None


def _referred_to(function: Any) -> Iterator[Any]:
    if isinstance(function, partial):
        yield from (*function.args, *function.keywords.values(), *_referred_to(function.func))
    elif inspect.isfunction(code := inspect.unwrap(function)):
        yield from (code.__globals__.get(name) for name in code.__code__.co_names)
        for cell in code.__closure__ or ():
            with contextlib.suppress(ValueError):  # It has no value yet.
                yield cell.cell_contents
    else:  # A method, or a callable object.
        yield from getattr(getattr(function, "__self__", function), "__dict__", {}).values()
