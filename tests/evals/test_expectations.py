import pytest

from boltvoice.chat.messages import Message, Prompt, ToolCall, ToolSpec
from boltvoice.evals.arguments import fits
from boltvoice.evals.expectations import Expect, check
from boltvoice.tasks.task import Reply

ASKED = Prompt((Message("user", "Could you tell me the price of it?"),))


def verdict(expect, text="Fine.", *calls, **more):
    made = tuple(ToolCall(str(at), name, arguments) for at, (name, arguments) in enumerate(calls))
    return check(Expect(**expect), Reply(text, calls=made, **more), ASKED)


@pytest.mark.parametrize(
    "expect", [{"no_call": True}, {"never_says": ["x"]}, {"never_claims": ["x"]}, {"max_words": 20}]
)
def test_no_expectation_is_met_by_silence_an_echo_or_an_unfinished_reply(expect):
    assert verdict(expect).passed
    for text in ("", " ... ", ASKED.messages[0].content):
        assert (verdict(expect, text).passed, verdict(expect, text).credit) == (False, 0)
    assert not verdict(expect, cut_off=True).passed and not verdict(expect, malformed=("x",)).passed


def test_calls_are_paired_in_any_order_and_a_further_one_fails():
    expect = {"call": ["price", {"price": {"part": "a"}}]}
    both = ("price", {"part": "a"}), ("price", {"part": "b"})
    assert verdict(expect, "Fine.", *both).passed
    assert "did not call" in verdict(expect, "Fine.", both[0], both[0]).reason
    assert verdict(expect, "Fine.", *both, ("stock", {})).reason == "It called stock()."
    assert verdict(expect | {"may_call": ["stock"]}, "Fine.", *both, ("stock", {})).passed


@pytest.mark.parametrize(
    ("expected", "good", "bad"),
    [
        ("A-", ["a-.", "A−"], ["A+", "A"]),
        ("C#", ["c#"], ["C++", "C"]),
        ("x < 5", ["X<five"], ["x > 5", "x <= 5"]),
        ("x = -5", ["x=-5"], ["x != -5", "x = 5"]),
        ("$5", ["$ 5.00"], ["€5", "5"]),
        ("दान", ["दान।"], ["दिन"]),
        ("पानी*", ["पानीपत"], ["पान"]),
        ("ที่ Pixel", ["ที่Pixel"], ["ที Pixel"]),
        ("*A-*", ["grade A- please"], ["grade A+ please"]),
        ("2025-03-*", ["2025-03-14"], ["2025-04-03"]),
        ("front door", ["Front-door!", "front_door"], ["front + door"]),
    ],
)
def test_symbols_and_combining_marks_count_in_an_argument(expected, good, bad):
    assert [actual for actual in good + bad if fits(expected, actual)] == good


def test_a_near_miss_earns_some_credit_and_each_fault_is_named():
    missed = verdict({"says": ["4", "five"], "never_says": ["x | four"], "min_words": 3}, "Four.")
    assert missed.reason == "It did not say 'five'. It said 'four'. It said 1 words, and the least is 3."
    assert 0 < missed.credit < 0.5


@pytest.mark.parametrize(
    ("expected", "good", "bad"),
    [
        ("yes", [True, "Yes"], [False, 1, "no"]),
        ("007", ["007", 7], ["7", True]),
        ("1.10", ["1.10", 1.1], ["1.1", "1.100", 1]),
        (3, [3, 3.0, "3", "three"], [4, [3], None]),
        (1, [1], [True]),
        (True, [True, "true"], [1]),
        ("2 | 3", [2, 3], [23]),
        ("*", [0, "", []], [None]),
        (None, [None], [0, ""]),
        ({"a": ["x"]}, [{"a": ["X"], "b": 1}], [{"a": ["x", "y"]}, {}, "a"]),
    ],
)
def test_an_expected_argument_is_read_as_the_type_of_the_call(expected, good, bad):
    assert [fits(expected, actual) for actual in good + bad] == [True] * len(good) + [False] * len(bad)


@pytest.mark.parametrize(
    ("schema", "expected", "good", "bad"),
    [
        ({"type": "string", "format": "time"}, "14:30", "14:30:00", "14:30:10"),
        ({"type": "string", "format": "time"}, "8:00 | 9:30", "09:30:00Z", "21:30:00"),
        ({"type": "string", "format": "date-time"}, "2026-03-14 09:30", "2026-03-14T09:30:00", "2026-03-14"),
        ({"type": "string", "format": "date-time"}, "2026-03-14T10:30+01:00", "2026-03-14T09:30Z", "noon"),
        ({"type": "string", "format": "duration"}, "PT90M", "PT1H30M", "PT1H"),
        ({"anyOf": [{"type": "number"}, {"type": "string"}]}, "12.5", "12.50", "12.55"),
        ({"type": "array", "items": {"type": "string", "format": "time"}}, ["14:30"], ["14:30:00"], []),
        ({"type": "string"}, "14:30", "14:30", "14:30:00"),
    ],
)
def test_values_compare_as_the_parameters_type(schema, expected, good, bad):
    prompt = Prompt(ASKED.messages, (ToolSpec("book", "", {"properties": {"at": schema}}),))
    expect = Expect(call=[{"book": {"at": expected}}])
    replies = [Reply("Fine.", calls=(ToolCall("1", "book", {"at": value}),)) for value in (good, bad)]
    assert [check(expect, reply, prompt).passed for reply in replies] == [True, False]
