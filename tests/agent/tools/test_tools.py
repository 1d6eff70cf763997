import enum
from typing import Annotated, Literal

import pydantic
import pytest

from boltvoice import Agent, InputError, Tool, ToolContext, tool
from boltvoice.chat.schema import flatten


class Size(enum.Enum):
    SMALL = "small"
    LARGE = "large"


class Line(pydantic.BaseModel):
    sku: str
    count: int = 1


@tool
def order(
    lines: list[Line],
    size: Size,
    context: ToolContext,
    speed: Literal["slow", "fast"] = "slow",
    note: str | None = None,
    schema: Annotated[float, pydantic.Field(description="A ratio", gt=0)] = 1.0,
):
    """Order parts.

    They come tomorrow.

    Args:
        lines: What to order.
    """
    return lines


def test_schema_comes_from_hints_and_docstring():
    schema = flatten(order.parameters)
    properties = schema["properties"]
    assert order.description == "Order parts. They come tomorrow."
    assert list(schema["required"]) == ["lines", "size"] and "context" not in properties
    assert properties["lines"]["description"] == "What to order."
    assert properties["lines"]["items"]["properties"]["count"]["type"] == "integer"
    assert (properties["size"]["enum"], properties["speed"]["enum"]) == (["small", "large"], ["slow", "fast"])
    assert (properties["note"]["type"], properties["note"]["nullable"]) == ("string", True)
    assert (properties["schema"]["type"], properties["schema"]["description"]) == ("number", "A ratio")


def test_arguments_arrive_as_the_declared_types():
    arguments = order.check({"lines": [{"sku": "a", "count": "2"}], "size": "large"})
    assert (arguments["lines"], arguments["size"]) == ([Line(sku="a", count=2)], Size.LARGE)


@pytest.mark.parametrize("wrong", [{"size": "huge"}, {"colour": "red"}, {"schema": -1}, {"lines": "a"}])
def test_wrong_argument_is_named(wrong):
    with pytest.raises(InputError, match=next(iter(wrong))):
        order.check({"lines": [], "size": "small"} | wrong)


def test_tool_made_from_a_schema_is_checked_against_it():
    ring = Tool(name="ring", description="", parameters={"properties": {"times": {"type": "integer"}}})
    assert ring.check({"times": 2}) == {"times": 2}
    with pytest.raises(InputError, match="times"):
        ring.check({"times": "twice"})


def test_decorated_function_can_still_be_called():
    assert order(["x"], Size.SMALL, None) == ["x"]


def test_functions_that_cannot_be_tools_are_explained():
    def unhinted(part): ...
    def spread(*parts: str): ...
    def opaque(error: Exception): ...

    for function, reason in (
        (unhinted, "type hint"),
        (spread, "named parameters"),
        (opaque, "JSON"),
        ("Book a room.", "description is the docstring"),
    ):
        with pytest.raises(InputError, match=reason):
            tool(function)


@pytest.mark.parametrize(
    ("options", "advice"),
    [
        ({"tools": order}, "`tools` is a list"),
        ({"tools": Tool(name="ring", description="", parameters={})}, "`tools` is a list"),
        ({"tools": [[order]]}, "Unpack it"),
        ({"tools": [order], "vocabulary": "Miramar"}, "`vocabulary` is a list"),
        ({"state": lambda: {"speed": 50}}, "set_state"),
    ],
)
def test_option_of_the_wrong_kind_is_explained(options, advice):
    with pytest.raises(InputError, match=advice):
        Agent("Sell.", **options)


def test_what_would_quietly_do_the_wrong_thing_is_warned_of(caplog):
    async def trickle():
        yield "Booking..."

    assert Agent("Sell.", tools=[trickle], thinking="off").thinking is True
    assert "trickle yields" in caplog.text and "thinking='off' counts as True" in caplog.text


def test_agent_is_immutable_and_refuses_twin_names():
    tools = [order]
    agent = Agent("Sell.", tools=tools)
    tools.clear()
    assert agent.tools == (order,) and agent.conversational and not agent.thinking
    with pytest.raises(AttributeError):
        agent.thinking = True
    with pytest.raises(InputError, match="2 tools called order"):
        Agent("Sell.", tools=[order, order])
