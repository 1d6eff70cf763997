import json

import pytest

from boltvoice.errors import InputError
from boltvoice.training.prompts import bundled_prompts, read_prompts


def conversation(name):
    call = {"id": "1", "type": "function", "function": {"name": "look", "arguments": "{}"}}
    return {
        "messages": [
            {"role": "system", "content": name},
            {"role": "user", "content": "Is it raining?"},
            {"role": "assistant", "content": None, "tool_calls": [call]},
            {"role": "tool", "tool_call_id": "1", "content": "yes"},
            {"role": "assistant", "content": "It is."},
            {"role": "user", "content": "Thanks."},
        ]
    }


def written(tmp_path, rows, encoding="utf-8"):
    path = tmp_path / "conversations.jsonl"
    path.write_text("".join(json.dumps(row) + "\n" for row in rows), encoding=encoding)
    return path


@pytest.mark.parametrize("encoding", ["utf-8", "utf-8-sig", "utf-16"])
def test_each_turn_of_the_assistant_is_a_prompt_and_conversations_are_held_out_whole(tmp_path, encoding):
    path = written(tmp_path, [conversation(str(n)) for n in range(20)], encoding)
    train, held_out = (read_prompts(path, split) for split in ("train", "held_out"))

    assert sorted(len(prompt.messages) for prompt in held_out) == [2, 2, 4, 4, 6, 6]
    assert len(train) == 18 * 3
    assert not {prompt.messages[0] for prompt in train} & {prompt.messages[0] for prompt in held_out}


def test_a_bad_conversation_is_named_by_its_line(tmp_path):
    with pytest.raises(InputError, match=r"line 2: messages\[0\].role"):
        read_prompts(written(tmp_path, [conversation("a"), {"messages": [{"role": "pilot"}]}]), "train")


def test_one_conversation_is_too_few(tmp_path):
    with pytest.raises(InputError, match="at least two conversations"):
        read_prompts(written(tmp_path, [conversation("a")]), "train")


def test_more_bundled_prompts_begin_with_the_same_ones():
    few, many = bundled_prompts("train", 13), bundled_prompts("train", 30)
    assert (len(few), len(many)) == (13, 30) and many[:13] == few
    assert any(prompt.tools for prompt in few) and any(prompt.conversational for prompt in few)
