"""The expected figures were worked out on paper from NeMo Gym's formulas."""

import pytest

from boltvoice.chat.dialect import Control
from boltvoice.chat.messages import Message, Prompt, ToolCall
from boltvoice.models.folders import folder_format
from boltvoice.tasks import families, smalltalk
from boltvoice.tasks.judge import Judge
from boltvoice.tasks.task import Reply
from boltvoice.training.grpo.codec import Codec, Rollout
from boltvoice.training.grpo.genrm import adjusted, judged
from boltvoice.training.grpo.recipe import LengthAdjustment, Penalties, Rewards
from boltvoice.training.grpo.rewards import penalty, score_group

OPEN, CLOSE, END = Control("<|channel>"), Control("<channel|>"), Control("<turn|>")


def sized(reasoning, answer):
    return Reply("a" * answer, "r" * reasoning)


def verdicts(*scores):
    return [f'{{"score_1": {a}, "score_2": {b}, "ranking": {rank}}}' for a, b, rank in scores]


def test_length_adjustment():
    # The threshold is 4. The shortest thought (third) scores too little; the shortest answer gains 0.5.
    # Thoughts: 0, 1, 0.6, 0.4 less 0.5, times 0.3. Answers: 1, 0.5, 0.75, 0 less 0.5625, times 0.35.
    replies = [sized(100, 10), sized(0, 30), sized(40, 20), sized(60, 50)]
    expected = [4.503125, 4.128125, 2.095625, 2.773125]
    assert adjusted([4, 4, 2, 3], replies, LengthAdjustment()) == pytest.approx(expected)


def test_the_threshold_is_set_before_any_bonus():
    only_bonuses = LengthAdjustment(reasoning=0, answer=0, style=0)
    assert adjusted([4, 4, 1], [sized(1, 9), sized(9, 1), sized(5, 5)], only_bonuses) == [4.5, 4.5, 1]


def test_ornaments_cost_by_their_density_outside_code():
    # 0, 1/8 and 2/8 of the characters: 1, 0.5, 0 less 0.5, times 0.1.
    replies = [Reply("```\n- x\n```abcdefgh"), Reply("**abcd**"), Reply("# a\n- bc")]
    only_style = LengthAdjustment(answer_bonus=0, answer=0, style=0.1)
    assert adjusted([3, 3, 3], replies, only_style) == pytest.approx([3.05, 3, 2.95])


async def test_each_reply_is_judged_against_both_its_neighbours(scripted):
    answers = dict(zip("ABC", verdicts((5, 1, 1), (3, 3, 5), (2, 4, 6)), strict=True))
    scripted.otherwise = lambda r: answers[r.prompt.messages[-1].content.split('"reply_1"')[1].split('"')[7]]
    scores = await judged(Judge(scripted), smalltalk.task("train", 0), [Reply(text) for text in "ABC"])
    assert scores == [(5 + 4) / 2, (1 + 1.5) / 2, (4.5 + 2) / 2]


async def test_silence_cannot_win_a_judged_group(scripted):
    scripted.otherwise = lambda request: verdicts((3, 3, 3))[0]
    group = [Rollout(Reply(text), 1) for text in ("", "Hi.", "Hello there, friend.")]
    scored = await score_group(smalltalk.task("train", 0), group, Rewards(), Judge(scripted))
    silent, short, long = (each.reward for each in scored)
    assert silent == -0.5 and short > long > 0


async def test_length_counts_for_nothing_where_rules_score():
    task = families.task("tool_calling", "train", 5)
    texts = "Sorry, I can't.", "Sorry, that is one of the many things that I am unable to look up."
    group = [*(Rollout(Reply(text), 1) for text in texts), Rollout(Reply(texts[0], cut_off=True), 1)]
    assert [each.reward for each in await score_group(task, group, Rewards(), None)] == [1, 1, 0]


def test_penalties():
    task = families.task("tool_schemas", "train", 0)
    name = task.prompt.tools[0].name
    penalties = Penalties(empty_answer=1, malformed_thought=2, invalid_call=4, repaired_call=8)
    rollouts = [
        Rollout(Reply(calls=(ToolCall("1", name, {}),)), 1),
        Rollout(Reply(reasoning="Hm."), 1),
        Rollout(Reply("Hi."), 1, malformed_thought=True),
        Rollout(Reply(malformed=("call:",)), 1),
        Rollout(Reply(calls=(ToolCall("1", "made_up", {}),)), 1),
        Rollout(Reply(calls=(ToolCall("1", name, {}, repaired=True),)), 1),
    ]
    assert [penalty(task, rollout, penalties) for rollout in rollouts] == [0, 1, 2, 4, 4, 8]


@pytest.mark.parametrize(
    ("thinking", "output", "reply", "malformed"),
    [
        (True, (OPEN, "thought\nHm.\n", CLOSE, "Hi.", END), Reply("Hi.", "Hm."), False),
        (True, (OPEN, "thought\nHm."), Reply("", "Hm.", cut_off=True), False),
        (True, (OPEN, "thought\nHm.", END), None, True),
        (True, (OPEN, "thought\nHi.\n", CLOSE, "Hi.", END), None, True),
        (True, (OPEN, "thought\nHm.\n", CLOSE, "Hi.", CLOSE, END), None, True),
        (False, (OPEN, "thought\nHm.\n", CLOSE, "Hi.", END), None, True),
    ],
)
def test_malformed_thoughts(miniature_gemma, thinking, output, reply, malformed):
    ids = folder_format(miniature_gemma)[1].encode(output)
    rollout = Codec(miniature_gemma).decode(Prompt((Message("user", "Hi"),), thinking=thinking), ids)
    assert rollout.malformed_thought is malformed and reply in (None, rollout.reply)
