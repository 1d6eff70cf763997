"""The expected figures were worked out on paper from the rules."""

import pytest

from boltvoice.chat.messages import ToolCall
from boltvoice.tasks.calls import call_verifier, overlapping_words, same_value
from boltvoice.tasks.task import Reply


def call(name="book", /, **arguments):
    return ToolCall("1", name, arguments)


@pytest.mark.parametrize(
    ("expected", "actual", "same"),
    [
        ("New York", "new york.", True),
        ("New York", "York", False),
        ("+", "-", False),
        ("A-", "A+", False),
        ("A-", "A", False),
        ("-5", "5", False),
        ("C#", "C++", False),
        ("x < 5", "x > 5", False),
        ("x != 5", "x = 5", False),
        ("$5", "€5", False),
        ("दान", "दिन", False),
        ("x < 5", "X<5.", True),
        ("Wi-Fi, please", "wi fi - please!", True),
        ("दान-पत्र", "दान पत्र।", True),
        ("Café d'Or", "cafe\u0301 d’or", True),
        (2, 2.0, True),
        (2, "2", False),
        (1, True, False),
        (0.3, 0.3000005, True),
        (0.3, 0.300002, False),
        (0.5, 10**400, False),
        (None, 0, False),
        (["a", "b"], ["b", "a"], False),
        (["a"], ["a", "a"], False),
        ({"a": {"b": [1]}}, {"a": {"b": [1]}}, True),
        ({"a": 1}, {"a": 1, "b": None}, False),
    ],
)
def test_values(expected, actual, same):
    assert same_value(expected, actual) is same


@pytest.mark.parametrize(
    ("expected", "actual", "same"),
    [
        ("Paris", "paris", False),  # One word must be exact.
        ("Paris", "Paris France", False),
        ("a b c d e", "A v w x y", True),  # 1 / (5 + 5) = 0.1
        ("a b c d e", "a v w x y z", False),  # 1 / (5 + 6) < 0.1
        ("red wine", "white beer", False),
    ],
)
def test_gyms_rule_for_text(expected, actual, same):
    assert overlapping_words(expected, actual) is same


@pytest.mark.parametrize(
    ("reply", "credit"),
    [
        (Reply(calls=(call(day="Monday", seats=2),)), 1),
        (Reply("Booked!"), 0),
        (Reply(malformed=("book(",)), 0.18),  # 0.6 * 0.3
        (Reply(calls=(call("cancel", day="Monday", seats=2),)), 0.18),
        (Reply(calls=(call(),)), 0.3),  # 0.6 * (0.3 + 0.2)
        (Reply(calls=(call(day="Monday"),)), 0.45),  # 0.6 * (0.5 + 0.5 * (1 + 0) / 2)
        (Reply(calls=(call(day="Monday", seats=3),)), 0.4875),  # 0.6 * (0.5 + 0.5 * (1 + 0.25) / 2)
        (Reply(calls=(call(day="Monday", seats=2, note="x"),)), 0.5),  # 0.6 * (0.5 + 0.5 * 2 / 3)
        (Reply(calls=(call(day="Monday", seats=2),), cut_off=True), 0.6),
        (Reply(calls=(call(day="Monday", seats=2), call("cancel"))), 0),
    ],
)
def test_credit(reply, credit):
    verdict = call_verifier(call(day="Monday", seats=2))(reply)
    assert (verdict.credit, verdict.passed) == (pytest.approx(credit), credit == 1)


def test_a_batch_is_paired_as_a_whole():
    # The first expected call fits both, and the second only the first, so first-come pairing would fail.
    verify = call_verifier(call(q="red wine"), call(q="red car"), same_text=overlapping_words)
    assert verify(Reply(calls=(call(q="red bus"), call(q="white wine")))).passed
    assert not verify(Reply(calls=(call(q="dry wine"), call(q="white wine")))).passed
