import pytest

from boltvoice.chat.messages import Message, Prompt
from boltvoice.chat.output import Words
from boltvoice.engine.protocol import Request
from boltvoice.engine.remote.reply import Reply


def read(deltas, **options):
    reply = Reply(Request(Prompt((Message("user", "Hi"),)), **options))
    outputs = [output for delta in deltas for output in reply.take({"choices": [{"delta": delta}]})]
    return outputs + reply.finish()[:-1]


@pytest.mark.parametrize("field", ["content", "reasoning_content"])
def test_split_surrogate_pair_is_joined_and_a_lone_half_replaced(field):
    outputs = read({field: text} for text in ("Hi \ud83d", "\ude00 \udc80"))
    assert [output.text for output in outputs] == ["Hi ", "😀 \ufffd"]


def test_half_that_ends_the_reply_is_replaced():
    assert read([{"content": "Hi\ud83d"}]) == [Words("Hi"), Words("\ufffd")]


def test_split_pair_is_found_as_a_stop_string():
    assert read([{"content": "Hi\ud83d"}, {"content": "\ude00 no\ud83d"}], stop=("😀",)) == [Words("Hi")]


def test_split_pair_is_joined_in_a_calls_arguments():
    pieces = ('{"text": "\ud83d', '\ude00"}')
    [call] = read({"tool_calls": [{"function": {"name": "note", "arguments": piece}}]} for piece in pieces)
    assert call.arguments == {"text": "😀"}
