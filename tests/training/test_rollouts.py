import logging

import pytest

from boltvoice.chat.messages import Message, Prompt
from boltvoice.errors import InputError
from boltvoice.models.folders import folder_format
from boltvoice.training.rollouts import Rollout, collect


def asked(*texts):
    return [Prompt((Message("user", text),)) for text in texts]


@pytest.fixture
def miniature(miniature_gemma, empty_home):
    return str(miniature_gemma)


def test_replies_come_in_the_order_of_their_prompts_with_every_id(miniature, miniature_gemma):
    prompts = asked(*(f"{n * 7 % 20} apples" for n in range(20)))
    dialect, tokenizer = folder_format(miniature_gemma)
    stops = {tokenizer.token_id(control.token) for control in dialect.stop_tokens}

    rollouts = collect(miniature, prompts, max_tokens=12, context=128)

    assert [list(each.prompt) for each in rollouts] == [
        tokenizer.encode(dialect.render(prompt).segments) for prompt in prompts
    ]
    # Random weights write stray bytes, whose ids a stream would drop.
    assert all(len(each.reply) == 12 or each.reply[-1] in stops for each in rollouts)
    assert len({each.reply for each in rollouts}) == 20


def test_the_seed_decides_a_sampled_reply(miniature):
    first, again, other = (collect(miniature, asked("Hi"), max_tokens=8, seed=seed) for seed in (1, 1, 2))
    assert first == again != other


def test_a_prompt_with_no_room_for_a_reply_is_left_out(miniature, caplog, monkeypatch):
    monkeypatch.setattr(logging.getLogger("boltvoice"), "propagate", True)
    assert len(collect(miniature, asked("Hi", "word " * 100), max_tokens=8, context=64)) == 1
    assert "Leaving out 1 of 2 prompts" in caplog.text
    with pytest.raises(InputError, match="No prompt leaves room"):
        collect(miniature, asked("Hi"), max_tokens=64, context=64)


@pytest.mark.parametrize(
    ("reply", "loops"),
    [
        ((), False),
        (tuple(range(50)), False),
        ((*range(10), 99, *range(10)), False),
        ((99, *range(10), *range(10), *range(10)), True),
        ((7,) * 8, True),
    ],
)
def test_a_reply_loops_if_it_says_something_three_times(reply, loops):
    assert Rollout((1,), reply).loops is loops
