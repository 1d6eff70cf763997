import enum
from functools import partial
from types import SimpleNamespace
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


def test_default_in_a_field_makes_the_parameter_optional():
    @tool
    def dim(
        room: str = pydantic.Field(description="Where"),
        level: int = pydantic.Field(50, description="Percent"),
        tags: list[str] = pydantic.Field(default_factory=list),  # noqa: B008
    ): ...

    assert dim.parameters["required"] == ["room"]
    assert dim.check({"room": "hall"}) == {"room": "hall", "level": 50, "tags": []}


def look_up(database: "OnlyForTheTypeChecker", name: "str", limit: int = 5):  # noqa: F821
    """Find a patient."""
    return [database, name, limit]


class LookUp:
    """Find a patient."""

    async def __call__(self, name: str, context: ToolContext | None = None):
        return [context.data, name, 1]


@pytest.mark.parametrize(
    "function", [partial(look_up, "db", limit=1), partial(look_up, database="db", limit=1), LookUp()]
)
async def test_partial_or_callable_object_is_a_tool_whose_bound_arguments_are_hidden(function):
    [made] = Agent("Sell.", tools=[function]).tools
    assert (made.name, made.description) == ("look_up", "Find a patient.")
    assert list(made.parameters["properties"]) == ["name"]
    context = SimpleNamespace(data="db")
    assert await made.run(made.check({"name": "Ada"}), context) == ["db", "Ada", 1]


DRAFT_7 = {"$schema": "http://json-schema.org/draft-07/schema#"}
PAIR = {"type": "array", "items": [{"type": "number"}, {"type": "string"}]}
LETTERS = r"^\p{L}+$"


@pytest.mark.parametrize(
    ("draft", "schema", "right", "wrong"),
    [
        (DRAFT_7, PAIR, [1, "a"], ["a", 1]),
        ({}, PAIR, [1, "a"], ["a", 1]),
        ({}, {"pattern": LETTERS}, "Zoë", "R2"),
        ({}, {"pattern": r"^(?<area>\d+)$"}, "030", "٠٣٠"),
        ({}, {"pattern": r"^(?P<area>\d+)\-$"}, "030-", "030"),
        ({}, {"patternProperties": {LETTERS: {"type": "null"}}}, {"é": None}, {"é": 1}),
        (DRAFT_7, {"patternProperties": {LETTERS: {}}, "additionalProperties": False}, {"é": 1}, {"2": 1}),
    ],
)
def test_schema_is_read_in_its_own_draft_and_with_ecma_patterns(draft, schema, right, wrong):
    made = Tool(name="f", description="", parameters=draft | {"properties": {"value": schema}})
    assert made.check({"value": right}) == {"value": right}
    with pytest.raises(InputError, match="value"):
        made.check({"value": wrong})
