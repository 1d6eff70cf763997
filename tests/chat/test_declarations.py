"""Whatever a schema accepts, its declaration to the model and its grammar allow."""

import json
import re

import regex
from hypothesis import example, given
from hypothesis import strategies as st

from boltvoice.agent.tools.validation import validate
from boltvoice.chat.dialect import Constraint, Control, spell
from boltvoice.chat.dialects import BOLT, SMOLLM
from boltvoice.chat.messages import Message, Prompt, ToolCall
from boltvoice.chat.parsing.calls import read_named_call
from tests.chat.samples import answered, spec

TYPES = {"null": type(None), "boolean": bool, "integer": int, "number": float, "string": str}
TYPES |= {"array": list, "object": dict}
HINTS = {"None": "null", "bool": "boolean", "int": "integer", "float": "number", "str": "string"}
HINTS |= {"list": "array", "dict": "object"}


def type_of(value):
    return next(name for name, kind in TYPES.items() if type(value) is kind)


def union(cases, keyword):
    return {keyword: [schema for schema, _ in cases]}, cases[-1][1]


def record(fields, absent):
    properties = {name: schema for name, (schema, _) in fields.items()}
    value = {name: value for name, (_, value) in sorted(fields.items()) if name not in absent}
    return {"type": "object", "properties": dict(sorted(properties.items())), "required": list(value)}, value


def row(cases, keyword, length):
    values = [value for _, value in cases][:length]
    return {"type": "array", keyword: [schema for schema, _ in cases], "minItems": len(values)}, values


# Each case is a schema and a value that it accepts.
scalars = st.sampled_from([None, True, 0, -7, 2.5, "a", "lock"]).flatmap(
    lambda value: st.sampled_from(
        [{"type": type_of(value)}, {"const": value}, {"enum": ["light", 4, value]}]
        + [{"type": [other, type_of(value)]} for other in ("string", "integer") if other != type_of(value)]
    ).map(lambda schema: (schema, value))
)
cases = st.recursive(
    scalars,
    lambda inner: (
        st.lists(inner, min_size=2, max_size=3).map(lambda cases: union(cases, "anyOf"))
        | inner.map(lambda case: union([({"not": {}}, None), case], "anyOf"))
        | inner.map(lambda case: ({"type": "array", "items": case[0]}, [case[1]] * 2))
        | st.builds(row, st.lists(inner, min_size=1, max_size=2), st.just("items"), st.integers(1, 2))
        | st.builds(
            record, st.dictionaries(st.sampled_from("ab"), inner, min_size=1), st.sampled_from(["", "b"])
        )
    ),
    max_leaves=6,
)


def read_hint(tokens):
    """Return the options of a type hint, as nodes like those of Bolt's declarations."""
    options = []
    while not options or (tokens[0] == "|" and tokens.pop(0)):
        token = tokens.pop(0)
        if token == "{":
            options.append(read_fields(tokens))
        elif token == "list[":
            options.append({"type": "array", "items": {"options": read_hint(tokens)}})
            tokens.pop(0)
        else:
            options.append({"type": HINTS[token]} if token in HINTS else {"const": json.loads(token)})
    return options


def read_fields(tokens):
    node = {"type": "object", "properties": {}, "required": []}
    while True:
        name, optional = tokens.pop(0), tokens.pop(0) == "?:"
        node["properties"][name] = {"options": read_hint(tokens), "nullable": optional}
        node["required"] += [] if optional else [name]
        if tokens.pop(0) != ",":
            return node


def words(text):
    return re.findall(r'list\[|\?:|"\w*"|[-\w.]+|\S', text)


def allows(node, value):
    others = read_hint(words(node["description"].removeprefix("(or "))) if "description" in node else []
    if (value is None and node.get("nullable")) or any(
        allows(one, value) for one in node.get("options", others)
    ):
        return True
    if "type" not in node:
        return node.get("const", ...) == value
    if (node["type"].lower(), type_of(value)) not in ((type_of(value),) * 2, ("number", "integer")):
        return False
    if isinstance(value, list):
        return "items" not in node or all(allows(node["items"], item) for item in value)
    if isinstance(value, dict):
        known = all(allows(node["properties"][name], item) for name, item in value.items())
        return known and set(node.get("required", ())) <= set(value)
    return value in node.get("enum", [value])


def as_regex(grammar):
    """A GBNF grammar as a recursive pattern, in which a control token is one private character."""

    def term(found):
        token, literal, characters, rule = found.groups()
        if literal is not None:
            return "(?:" + re.sub(r"(\\.)|\W", lambda one: one[1] or re.escape(one[0]), literal) + ")"
        return chr(int(token)) if token else characters or (f"(?&{rule})" if rule else "")

    terms = r'<\[(\d+)\]>|"((?:\\.|[^"\\])*)"|(\[(?:\\.|[^\]\\])*\])|(r\d+)| '
    rules = (line.split(" ::= ") for line in grammar.split("\n"))
    return (
        "(?(DEFINE)"
        + "".join(f"(?P<{name}>{re.sub(terms, term, body)})" for name, body in rules)
        + ")(?&root)"
    )


def token_id(token):
    return 0xE000 + sum(place * ord(letter) for place, letter in enumerate(token)) % 0x1000


def variant(kind, **more):
    return record({"a": ({"const": kind}, kind), **more}, "")


@given(cases)
@example(union([variant("lock"), variant("light", b=({"type": "integer"}, 0))], "oneOf"))
@example(union([variant("light", b=({"type": "integer"}, 0)), variant("lock")], "oneOf"))
@example(union([({"not": {}}, None), ({"type": "number"}, 40)], "anyOf"))
@example(row([({"type": "integer"}, 1), ({"type": "string"}, "a")], "prefixItems", 2))
def test_what_a_schema_accepts_is_declared_and_can_be_written(case):
    tool, arguments = spec("f", ["value"], value=case[0]), {"value": case[1]}
    validate(arguments, tool.parameters)
    prompt = Prompt((Message("user", "Go."),), (tool,))

    text = spell(BOLT.render(prompt).segments)
    [declaration], _ = read_named_call(text, text.index("declaration:") + len("declaration"))
    assert allows(declaration.arguments["parameters"], arguments)
    assert allows(
        read_fields(words(spell(SMOLLM.render(prompt).segments).split("- f(")[1].split("\n")[0])), arguments
    )

    for dialect, opener, closer in (
        (BOLT, "<|tool_call>", "<tool_call|>"),
        (SMOLLM, "<tool_call>", "</tool_call>"),
    ):
        segments = dialect.render(answered(ToolCall("c", "f", arguments), tools=())).segments
        written = "".join(chr(token_id(one.token)) if isinstance(one, Control) else one for one in segments)
        opener, closer = (chr(token_id(mark)) if dialect is BOLT else mark for mark in (opener, closer))
        call = written[written.index(opener) : written.index(closer) + len(closer)]
        grammar = dialect.grammar(Constraint((tool,), "required"), token_id).text
        assert regex.fullmatch(as_regex(grammar), call)
        assert not regex.fullmatch(as_regex(grammar), call.replace("value", "other"))


def test_branch_that_nothing_matches_does_not_make_a_number_a_string():
    tool = spec("f", ["level"], level={"anyOf": [{"not": {}}, {"type": "number"}]})
    grammar = as_regex(SMOLLM.grammar(Constraint((tool,), "required"), token_id).text)
    call = '<tool_call>[{"name": "f", "arguments": {"level": %s}}]</tool_call>'
    assert regex.fullmatch(grammar, call % "40") and not regex.fullmatch(grammar, call % '"40"')
    assert "f(level: float)" in spell(SMOLLM.render(Prompt((), (tool,))).segments)
