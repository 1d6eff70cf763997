import contextlib
import re
from decimal import Decimal

import pydantic
import pytest
from hypothesis import given
from hypothesis import strategies as st

from boltvoice.chat.dialect import Constraint
from boltvoice.chat.dialects import BOLT, SMOLLM
from boltvoice.chat.grammar.numbers import numbers
from boltvoice.chat.messages import Prompt, ToolSpec
from boltvoice.chat.schema import flatten
from boltvoice.errors import InputError


class Node(pydantic.BaseModel):
    label: str | None
    children: list["Node"]


def test_a_recursive_model_is_spelled_out_once():
    assert flatten(Node.model_json_schema()) == {
        "type": "object",
        "properties": {
            "label": {"type": "string", "nullable": True},
            "children": {"type": "array", "items": {"type": "object"}},
        },
        "required": ["label", "children"],
    }


def test_all_of_merges_its_parts():
    parts = [{"properties": {name: {"type": "integer"}}, "required": [name]} for name in "ab"]
    flat = flatten({"allOf": parts})
    assert list(flat["properties"]) == flat["required"] == ["a", "b"]


def test_references_that_explode_or_loop_are_refused():
    levels = {
        f"d{n}": {"properties": {key: {"$ref": f"#/$defs/d{n + 1}"} for key in "abc"}} for n in range(40)
    }
    for schema in ({"$ref": "#"}, {"$ref": "#/$defs/d0", "$defs": levels | {"d40": {}}}):
        with pytest.raises(InputError, match="too large or circular"):
            flatten(schema)


KEYWORDS = (
    "type properties items prefixItems required enum const anyOf allOf $ref minimum maxLength minItems a"
)
nonsense = st.recursive(
    st.sampled_from([None, True, False, 0, -1, 2.5, "#", "a", "object", "array", "integer", "string"]),
    lambda inner: (
        st.lists(inner, max_size=2) | st.dictionaries(st.sampled_from(KEYWORDS.split()), inner, max_size=3)
    ),
    max_leaves=8,
)


@given(nonsense)
def test_a_nonsensical_schema_is_used_or_refused_but_never_crashes(schema):
    tools = (ToolSpec("f", "", {"properties": {"a": schema}, "required": ["a"]}),)
    for dialect in (BOLT, SMOLLM):
        with contextlib.suppress(InputError):
            assert dialect.render(Prompt((), tools)).segments
            assert dialect.grammar(Constraint(tools), len).text


@given(st.integers(-1500, 1500), st.integers(0, 1500), st.sampled_from(["integer", "number"]))
def test_a_bounded_number_admits_exactly_its_range(start, width, kind):
    step = Decimal(1) if kind == "integer" else Decimal("0.01")
    low, high = start * step, (start + width) * step
    options = numbers({"type": kind, "exclusiveMinimum": float(low), "maximum": float(high)})
    pattern = re.compile("|".join(options).replace('"', "").replace(" ", "").replace(".", r"\."))
    for value in (count * step for count in range(start - 120, start + width + 120)):
        assert bool(pattern.fullmatch(str(value))) == (low < value <= high)
