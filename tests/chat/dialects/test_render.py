from dataclasses import replace

import pytest

from boltvoice.chat.dialect import spell
from boltvoice.chat.dialects import BOLT, SMOLLM
from boltvoice.chat.messages import Message, Prompt, ToolCall
from boltvoice.chat.wire import prompt_from_wire
from boltvoice.errors import InputError
from tests.chat.samples import TEXT, TOOLS, WHOLE, answered, spec
from tests.data import cases

both = pytest.mark.parametrize("dialect", [BOLT, SMOLLM], ids=lambda dialect: dialect.name)
HELLO = Message("user", "Hello")


def text(dialect, prompt, **options):
    return spell(dialect.render(prompt, **options).segments)


@pytest.mark.parametrize("case", cases("prompt-cases.jsonl"))
def test_bolt_renders_the_case_exactly(case):
    rendered = BOLT.render(prompt_from_wire(case["request"]))
    assert spell(rendered.segments) == case["prompt"]
    assert rendered.starts_in_thought == case["prompt"].endswith("<|channel>thought\n")


@pytest.mark.parametrize(
    ("schema", "declared"),
    [
        ({}, "type:'STRING'"),
        ({"type": ["integer", "null"]}, "nullable:true,type:'INTEGER'"),
        (
            {"anyOf": [{"type": "null"}, TEXT], "description": "Who"},
            "description:'Who',nullable:true,type:'STRING'",
        ),
        ({"anyOf": [{"const": "a"}, {"const": "b"}]}, "enum:['a','b'],type:'STRING'"),
        ({"enum": [1, 2]}, "type:'INTEGER'"),
        ({"items": WHOLE}, "items:{type:'INTEGER'},type:'ARRAY'"),
        ({"type": "object"}, "properties:{},type:'OBJECT'"),
        ({"items": {"items": WHOLE}}, "items:{items:{'type':'integer'},type:'ARRAY'},type:'ARRAY'"),
    ],
)
def test_bolt_declares_every_property_with_one_type(schema, declared):
    prompt = text(BOLT, Prompt((HELLO,), (spec("f", type=schema),)))
    assert f"properties:{{type:{{{declared}}}}}," in prompt.replace('<|"|>', "'")


@both
def test_results_are_put_in_the_order_of_their_calls(dialect):
    calls = Message("assistant", tool_calls=(ToolCall("a", "ring_bell", {}), ToolCall("b", "ring_bell", {})))
    first, second = Message("tool", "FIRST", tool_call_id="a"), Message("tool", "SECOND", tool_call_id="b")
    in_order = text(dialect, Prompt((HELLO, calls, first, second)))
    assert in_order.index("FIRST") < in_order.index("SECOND")
    assert text(dialect, Prompt((HELLO, calls, second, first))) == in_order


@both
def test_a_broken_history_is_refused(dialect):
    question, call, result = answered(ToolCall("a", "ring_bell", {})).messages
    with pytest.raises(InputError, match=r"messages\[3\] is a tool message.*TOOL UPDATE:"):
        dialect.render(Prompt((question, call, result, result)))
    with pytest.raises(InputError, match=r"messages\[1\] calls ring_bell.*no result"):
        dialect.render(Prompt((question, call, HELLO)))


@both
def test_an_unfinished_prompt_ends_with_the_words_so_far(dialect):
    prompt = Prompt((Message("system", "Be kind."), Message("user", "Have you got ")), TOOLS)
    so_far = text(dialect, prompt, unfinished=True)
    assert so_far.endswith("user\nHave you got")
    assert text(dialect, prompt).startswith(so_far)


@both
def test_a_later_prompt_extends_an_earlier_one(dialect):
    messages = (*answered(ToolCall("a", "dim", {"level": 1})).messages, Message("assistant", "Done."), HELLO)
    prompts = [text(dialect, Prompt(messages[:length], TOOLS)) for length in (1, 3, 5)]
    assert prompts[1].startswith(prompts[0])
    assert prompts[2].startswith(prompts[1])


def test_bolt_is_never_shown_an_invented_turn():
    assert text(BOLT, Prompt((HELLO,), TOOLS)).count("<|turn>") == 3


def test_smollm_is_shown_each_tool_and_a_call_of_it():
    prompt = text(SMOLLM, Prompt((HELLO,), TOOLS))
    assert "dim(level: int, room?: str)" in prompt
    assert all(f'<tool_call>[{{"name": "{tool.name}", "arguments": {{' in prompt for tool in TOOLS)


def test_smollm_is_shown_the_pending_pattern_only_for_a_background_tool():
    assert "TOOL UPDATE:" not in text(SMOLLM, Prompt((HELLO,), TOOLS))
    assert "TOOL UPDATE:" in text(SMOLLM, Prompt((HELLO,), (replace(TOOLS[0], background=True),)))


def test_smollm_is_shown_the_state_that_a_tool_set_in_front_of_its_result():
    messages = (
        *answered(ToolCall("a", "ring_bell", {})).messages,
        Message("user", "CURRENT STATE\nbell: rung"),
    )
    prompt = text(SMOLLM, Prompt(messages, TOOLS))
    assert prompt.endswith("tool\nCURRENT STATE\nbell: rung\nok<|im_end|>\n<|im_start|>assistant\n")
