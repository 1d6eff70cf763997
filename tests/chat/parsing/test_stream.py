import pytest
from hypothesis import given
from hypothesis import strategies as st

from boltvoice.chat.dialect import spell
from boltvoice.chat.dialects import BOLT, SMOLLM
from boltvoice.chat.messages import ToolCall
from boltvoice.chat.output import MalformedCall, Thought, Words
from boltvoice.chat.wire import parsed_to_wire, tools_from_wire
from tests.chat.samples import TOOLS, answered, any_arguments, calls_in, read
from tests.data import cases

both = pytest.mark.parametrize("dialect", [BOLT, SMOLLM], ids=lambda dialect: dialect.name)
DIM_CALL = '{"name": "dim", "arguments": {"level": 3}}'


def splits(output):
    return [list(output), *([output[:at], output[at:]] for at in range(len(output) + 1))]


@pytest.mark.parametrize("case", cases("output-cases.jsonl"))
def test_bolt_reads_the_case_wherever_it_is_split(case):
    tools = tools_from_wire(case["tools"])
    for pieces in splits(case["output"]):
        events = read(BOLT, pieces, tools, starts_in_thought=case["starts_in_thought"])
        assert parsed_to_wire(events) == case["expect"]


@pytest.mark.parametrize(
    ("dialect", "output", "arguments", "words"),
    [
        (BOLT, "<|tool_call>call:note{text:'it's late'}<tool_call|>", {"text": "it's late"}, ""),
        (BOLT, '<|tool_call>call:note{"text": "a \\"b\\"\\n\\u00e9"}<tool_call|>', {"text": 'a "b"\né'}, ""),
        (BOLT, '<|tool_call>call:note{text:"a}, b"}<tool_call|>', {"text": "a}, b"}, ""),
        (BOLT, "<|tool_call>call:dim(level=3, on=True,)<tool_call|>", {"level": 3, "on": True}, ""),
        (BOLT, "<|tool_call>call:dim({level:3})<tool_call|>", {"level": 3}, ""),
        (BOLT, "<|tool_call>call:dim{room:front hall}<tool_call|>", {"room": "front hall"}, ""),
        (BOLT, "<|tool_call>dim{level:3}<tool_call|>", {"level": 3}, ""),
        (BOLT, "<|tool_call>call:dim{level:3}<turn|>", {"level": 3}, ""),
        (BOLT, "I will call:dim{level:3}<tool_call|>", {"level": 3}, "I will"),
        (BOLT, "Sure. dim{level:3} Done.", {"level": 3}, "Sure.  Done."),
        (BOLT, "dim(level=3)", {"level": 3}, ""),
        (SMOLLM, f"<tool_call>{DIM_CALL}</tool_call>", {"level": 3}, ""),
        (SMOLLM, f"Sure. [{DIM_CALL}]", {"level": 3}, "Sure."),
        (SMOLLM, "<tool_call>[{'name': 'dim', 'arguments': {'level': 3}}]</tool_call>", {"level": 3}, ""),
        (
            SMOLLM,
            '<tool_call>[{"name": "dim", "arguments": "{\\"level\\": 3}"}]</tool_call>',
            {"level": 3},
            "",
        ),
    ],
)
def test_a_slip_is_mended_and_marked(dialect, output, arguments, words):
    for pieces in splits(output):
        events = read(dialect, pieces)
        assert [(call.arguments, call.repaired) for call in calls_in(events)] == [(arguments, True)]
        assert parsed_to_wire(events)["content"] == words


@pytest.mark.parametrize(
    ("dialect", "output"),
    [
        (BOLT, "<|tool_call>"),
        (BOLT, "<|tool_call>call:dim{level:3"),
        (BOLT, "<|tool_call>call:dim{level:}<tool_call|>"),
        (BOLT, "<|tool_call>call:dim{level:1e999}<tool_call|>"),
        (BOLT, "<|tool_call>call:dim{level:" + "[" * 5000 + "]" * 5000 + "}<tool_call|>"),
        (BOLT, 'note{text:<|"|>buy'),
        (SMOLLM, "<tool_ca"),
        (SMOLLM, "<tool_call>[1]</tool_call>"),
        (SMOLLM, '<tool_call>[{"name": "note", "arguments": {"text": "bu'),
    ],
    ids=lambda value: value[:40] if isinstance(value, str) else value.name,
)
def test_a_call_beyond_repair_is_neither_run_nor_spoken(dialect, output):
    assert [type(event) for event in read(dialect, output)] == [MalformedCall]


@pytest.mark.parametrize(
    "output", ["You could write dim{level:3} there.", "note(s) are kept", "denote{x:1}", "1 <"]
)
def test_talk_about_a_tool_is_only_words(output):
    assert all(read(BOLT, pieces) and not calls_in(read(BOLT, pieces)) for pieces in splits(output))
    assert parsed_to_wire(read(BOLT, output))["content"] == output


def test_a_result_that_the_model_invents_is_not_spoken():
    events = read(
        BOLT, ["<|tool_call>call:ring_bell{}<tool_call|><|tool_response>response:ring_bell{}It rang."]
    )
    assert [type(event) for event in events] == [ToolCall]


@both
def test_words_are_released_with_the_token_that_brings_them(dialect):
    parser = dialect.parser(TOOLS)
    assert parser.feed("\n") == []
    assert parser.feed(" Yes") == [Words("Yes")]
    for token in (",", " it", " is", " dim", ".", " "):
        assert parser.feed(token) == [Words(token)]


def test_a_thought_is_known_from_its_first_token_and_keeps_no_markup():
    parser = BOLT.parser(TOOLS)
    parser.feed("<|channel>")
    assert parser.in_thought
    events = [
        event
        for token in ("thought", "\n", "A", "\n", "B", "\n", "<channel|>")
        for event in parser.feed(token)
    ]
    assert events == [Thought("A"), Thought("\nB")]
    assert not parser.in_thought


def test_a_tool_whose_properties_are_a_flag_is_still_read():
    tools = tools_from_wire([{"function": {"name": "ring", "parameters": {"properties": True}}}])
    assert [call.name for call in calls_in(read(BOLT, ["ring()"], tools))] == ["ring"]


def test_each_call_has_its_own_id():
    events = read(SMOLLM, [f"<tool_call>[{DIM_CALL}, {DIM_CALL}]</tool_call>"])
    assert len({call.id for call in calls_in(events)}) == 2


@both
@given(arguments=any_arguments)
def test_a_rendered_call_reads_back_unrepaired(dialect, arguments):
    prompt = answered(ToolCall("a", "dim", arguments), tools=())
    before = spell(dialect.render(type(prompt)(prompt.messages[:1])).segments)
    (call,) = read(dialect, spell(dialect.render(prompt).segments).removeprefix(before))
    assert (call.name, call.arguments, call.repaired) == ("dim", arguments, False)


FRAGMENTS = (
    *(
        "<|tool_call>",
        "<tool_call|>",
        '<|"|>',
        "<|channel>",
        "<channel|>",
        "<tool_call>",
        "</tool_call>",
        "<turn|>",
    ),
    *("thought", "call:", "dim", "dim{level:3}", "level", "ring_bell()", DIM_CALL, *"{}[]():=,.'\"< \n3a"),
)


@both
@given(pieces=st.lists(st.sampled_from(FRAGMENTS), max_size=14))
def test_any_output_reads_the_same_however_it_is_split(dialect, pieces):
    output = "".join(pieces)
    whole = parsed_to_wire(read(dialect, [output]))
    assert parsed_to_wire(read(dialect, pieces)) == whole
    assert parsed_to_wire(read(dialect, output)) == whole
