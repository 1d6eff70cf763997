import pytest

from boltvoice.chat.dialects import BOLT, SMOLLM
from boltvoice.chat.dialects.template_check import differences
from boltvoice.models.catalog import resolve
from boltvoice.models.gguf.header import read_header

# Bolt's format for a conversation without tools, and nothing more.
TALK_ONLY = (
    "{{ bos_token }}{% for m in messages %}<|turn>{{ m.role | replace('assistant', 'model') }}\n"
    "{{ '<|think|>\n' if enable_thinking and loop.first }}{{ m.content }}<turn|>\n"
    "{% endfor %}{{ '<|turn>model\n' }}"
)


def test_smollms_own_template_raises_no_alarm_until_it_changes():
    template = read_header(resolve("tiny").path).chat_template
    assert differences(SMOLLM, template) == []
    assert differences(SMOLLM, template.replace("named SmolLM", "named Smol")) == ["a user message"]


def test_only_the_probes_that_differ_are_named():
    assert differences(BOLT, TALK_ONLY) == [
        "conversational mode",
        "a tool declaration",
        "a tool result",
        "thinking after a result",
        "a finished tool turn",
    ]


@pytest.mark.parametrize("template", ["{% if %}", "{{ raise_exception('no') }}", "{{ messages.append(1) }}"])
def test_a_template_that_fails_or_leaves_the_sandbox_differs(template):
    assert differences(SMOLLM, template) == ["a user message", "a system prompt", "a second turn"]
