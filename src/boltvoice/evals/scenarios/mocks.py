"""Mock tools, which have the real ones' schemas and return canned results."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Any

from boltvoice.agent.definition import Agent
from boltvoice.agent.tools import Tool
from boltvoice.chat.messages import ToolCall
from boltvoice.evals.arguments import call_fits
from boltvoice.evals.scenarios.format import Canned, Turn
from boltvoice.evals.scenarios.loader import Scenario, tools_of

_PATIENCE = 24 * 3600.0
"""The script says which calls are pending, and not the speed of the machine."""


@dataclass(frozen=True, kw_only=True, eq=False)
class MockTool(Tool):
    """It holds only the real tool's schema, so not even that tool's validators run."""

    checked: bool = True

    def check(self, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        return super().check(arguments) if self.checked else arguments


def with_mock_tools(scenario: Scenario, agent: Agent, *, real_tools: bool, checked: bool) -> Agent:
    """Return the agent with mock tools. With `real_tools`, a tool that has no canned result stays real."""
    script = scenario.script
    canned = {*scenario.shared, *script.tools, *(name for turn in script.turns for name in turn.tools)}
    updated = {name for turn in script.turns for name in turn.update}

    def cast(tool: Tool) -> Tool:
        background = tool.background or (tool.name in updated and not tool.confirm)
        if real_tools and tool.name not in canned and not tool.run_by_application:
            return replace(tool, background=background)
        return MockTool(
            name=tool.name,
            description=tool.description,
            parameters=tool.parameters,
            background=background,
            confirm=tool.confirm,
            question=tool.question,
            timeout=None,
            checked=checked,
        )

    return replace(
        agent,
        tools=list(map(cast, agent.tools)),
        state={**agent.state, **script.state},
        promote_after=_PATIENCE,
        reset_after=None,
        idle=None,
        on_start=agent.on_start if real_tools else None,
        on_end=agent.on_end if real_tools else None,
    )


def canned_for(call: ToolCall, scenario: Scenario, *turns: Turn) -> Canned:
    """Return the first result that fits: of these turns, then of the scenario, then of its file."""
    specs = [tool.spec for tool in tools_of(scenario.agent).values()]
    for tools in (*(turn.tools for turn in turns), scenario.script.tools, scenario.shared):
        for canned in tools.get(call.name, ()):
            if call_fits(canned.when, call, specs):
                return canned
    return Canned()
