from boltvoice.training.drafter.report import Pair, describe, summarise
from boltvoice.training.rollouts import DecodeStats, Rollout


def pair(plain, drafted, steps):
    tokens = len(drafted) - 1
    return Pair(
        Rollout((1,), tuple(plain)),
        DecodeStats(len(plain) - 1, len(plain) - 1, (len(plain) - 1) / 10),
        Rollout((1,), tuple(drafted)),
        DecodeStats(tokens, steps, tokens / 5),
    )


def test_a_looping_reply_is_left_out_of_the_rates_but_not_of_the_comparison():
    pairs = [pair(range(11), range(11), 5), pair(range(11), range(1, 22), 15), pair([7] * 81, [7] * 81, 10)]
    report = summarise("tiny", "drafter.gguf", pairs, pytorch_steps=25)

    assert (report.held_out, report.counted, report.unchanged) == (3, 2, 2)
    assert (report.tokens_a_step, report.tokens_a_step_pytorch) == (1.5, 1.2)
    assert "0.50 times the speed" in "\n".join(describe(report))


def test_nothing_is_claimed_if_every_reply_loops():
    report = summarise("tiny", "drafter.gguf", [pair([7] * 81, [7] * 81, 10)], pytorch_steps=0)
    assert report.tokens_a_step is None and "not measured" in describe(report)[1]
