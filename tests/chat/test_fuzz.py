"""Damaged model output and damaged schemas."""

import json

import pytest

from boltvoice.chat.dialect import Constraint
from boltvoice.chat.dialects import BOLT, SMOLLM
from boltvoice.chat.messages import Prompt
from boltvoice.chat.wire import parsed_to_wire, tools_from_wire
from tests.chat.samples import TOOLS, answered, calls_in, read
from tests.data import cases
from tests.fuzzing import fuzz, in_pieces, mutated_json, mutated_text, pytestmark  # noqa: F401

both = pytest.mark.parametrize("dialect", [BOLT, SMOLLM], ids=lambda dialect: dialect.name)

DIM = '{"name": "dim", "arguments": {"level": 3, "room": "a \\"den\\" \\u00e9"}}'
OUTPUTS = {
    BOLT: [
        *(case.values[0]["output"] for case in cases("output-cases.jsonl")),
        'Yes. dim(level=3, room="den") note{text:<|"|>a<|"|>} ring_bell()',
    ],
    SMOLLM: [f"Sure. <tool_call>[{DIM}, {DIM}]</tool_call>", f"[{DIM}] Done.", "<tool_call>dim(level=3)"],
}
FRAGMENTS = (
    *("<|tool_call>", "<tool_call|>", '<|"|>', "<|channel>", "thought\n", "<channel|>", "<turn|>", "<bos>"),
    *("<tool_call>", "</tool_call>", "<|im_end|>", "call:", "dim{level:3}", "ring_bell()", "note{", DIM),
    *("\\ud83d", "\\u0000", "1e999", "-0", "9" * 20, "None", '"name"', *"{}[]():=,.'\"\\< \n"),
)

SCHEMA = {
    "type": "object",
    "$defs": {"link": {"properties": {"next": {"anyOf": [{"$ref": "#/$defs/link"}, {"type": "null"}]}}}},
    "properties": {
        "speed": {"enum": ["slow", 3, None], "description": "How fast."},
        "code": {"type": "string", "minLength": 1, "maxLength": 3},
        "share": {"type": "integer", "exclusiveMinimum": 0, "maximum": 75},
        "flags": {"type": "array", "items": {"type": "boolean"}, "minItems": 1, "maxItems": 2},
        "pair": {"prefixItems": [{"const": {"a": 1}}, {"type": ["string", "null"], "format": "date"}]},
        "both": {"allOf": [{"$ref": "#/$defs/link"}, {"required": ["next"]}]},
        "any": {"additionalProperties": {"type": "boolean"}},
    },
    "required": ["code", "speed"],
}
KEYWORDS = (
    *("type", "properties", "items", "prefixItems", "required", "enum", "const", "anyOf", "allOf", "$ref"),
    *("minimum", "exclusiveMaximum", "minLength", "maxLength", "minItems", "maxItems", "nullable"),
    *("additionalProperties", "description", "format"),
)
SCHEMA_WORDS = ("object", "array", "string", "integer", "number", "null", "#", "#/properties/pair", "uuid")


@both
def test_damaged_output_reads_the_same_in_pieces_and_its_calls_can_be_rendered(dialect):
    def make(rng):
        return in_pieces(rng, mutated_text(rng, rng.choice(OUTPUTS[dialect]), FRAGMENTS))

    def check(pieces):
        output, events = "".join(pieces), read(dialect, pieces)
        reading = parsed_to_wire(events)
        assert reading == parsed_to_wire(read(dialect, [output]))
        json.dumps(reading, allow_nan=False, ensure_ascii=False).encode()
        dialect.render(answered(*calls_in(events), tools=()))
        dialect.shortcut(output, Constraint(TOOLS), len)

    fuzz(300, make, check)


@both
def test_a_damaged_schema_gives_a_prompt_and_a_grammar_or_is_refused(dialect):
    def check(schema):
        tools = tools_from_wire([{"function": {"name": "order", "parameters": schema}}])
        assert dialect.render(Prompt((), tools)).segments
        assert parsed_to_wire(read(dialect, ["Hello."], tools))["content"] == "Hello."
        for constraint in (Constraint(tools), Constraint(schema=schema)):
            assert dialect.grammar(constraint, len).text.startswith("root ::= ")

    fuzz(60, lambda rng: mutated_json(rng, SCHEMA, KEYWORDS, SCHEMA_WORDS), check)
