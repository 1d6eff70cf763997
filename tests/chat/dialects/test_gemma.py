import pytest

from boltvoice.chat.dialect import spell
from boltvoice.chat.dialects import BOLT, GEMMA, SMOLLM
from boltvoice.chat.dialects.template_check import dialect_for, differences
from boltvoice.chat.messages import Message, Prompt, ToolCall
from boltvoice.chat.wire import prompt_from_wire
from boltvoice.errors import InputError
from tests.data import cases

ASKED = Message("user", "Any lids?")
CALLED = Message("assistant", "Let me look.", tool_calls=(ToolCall("a", "stock", {}),))
RESULT = Message("tool", "2", tool_call_id="a")
CALL_AND_RESULT = (
    '<|tool_call>call:stock{}<tool_call|><|tool_response>response:stock{value:<|"|>2<|"|>}<tool_response|>'
)


def text(dialect, prompt):
    return spell(dialect.render(prompt).segments)


def test_words_that_come_with_a_call_follow_its_result():
    prompt = Prompt((ASKED, CALLED, RESULT, Message("user", "Thanks.")))
    assert f"model\n{CALL_AND_RESULT}Let me look.<turn|>\n<|turn>user\n" in text(GEMMA, prompt)
    assert f"model\nLet me look.{CALL_AND_RESULT}<turn|>\n<|turn>user\n" in text(BOLT, prompt)


def test_a_new_turn_opens_after_words_that_end_the_prompt():
    rendered = GEMMA.render(Prompt((ASKED, CALLED, RESULT), thinking=True))
    assert spell(rendered.segments).endswith(f"{CALL_AND_RESULT}Let me look.<turn|>\n<|turn>model\n")
    assert not rendered.starts_in_thought


@pytest.mark.parametrize("case", cases("prompt-cases.jsonl"))
def test_nothing_else_differs_from_bolt(case):
    prompt = prompt_from_wire(case["request"])
    has_words_with_a_call = any(each.tool_calls and each.content.strip() for each in prompt.messages)
    assert (text(GEMMA, prompt) != case["prompt"]) == has_words_with_a_call


def test_an_error_counts_messages_as_they_were_sent():
    with pytest.raises(InputError, match=r"messages\[4\]"):
        GEMMA.render(Prompt((ASKED, CALLED, RESULT, ASKED, RESULT)))


def test_the_templates_word_order_tells_gemma_from_bolt():
    in_order = "{% for m in messages %}{{ m.content }}{% endfor %}"
    words_last = "{{ messages[2].content }}{{ messages[1].content }}"
    assert dialect_for(BOLT, words_last) is GEMMA
    assert [dialect_for(BOLT, template) for template in (in_order, "", "{% if %}")] == [BOLT] * 3
    assert dialect_for(SMOLLM, words_last) is SMOLLM
    assert "conversational mode" not in differences(GEMMA, words_last)
