import pytest
from hypothesis import given
from hypothesis import strategies as st
from num2words import num2words

from boltvoice.evals.phrases import claims, matches, says, words


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("It's $79.00, fitted.", "79"),
        ("Seventy-nine dollars.", "79"),
        ("It is 1,200 euros.", "twelve hundred"),
        ("I cannot.", "can't"),
        ("I don’t know", "do not know"),
        ("At 10:00.", "10"),
        ("My apologies!", "sorry | apolog*"),
        ("A Pixel 9 battery", "pixel * battery"),
        ("STRASSE", "straße"),
        ("我们有四个", "四个"),
        ("It is -5 outside", "-5"),
        ("Rooms 3-5", "5"),
    ],
)
def test_a_phrase_is_heard_however_it_is_written(text, pattern):
    assert says(text, pattern)


@pytest.mark.parametrize(
    ("text", "pattern"),
    [
        ("It is 179.", "79"),
        ("4.5", "4"),
        ("-5", "5"),
        ("I know", "no"),
        ("twenty, one", "21"),
        ("said", "ai*"),
        ("आज का दिन", "दान"),
    ],
)
def test_part_of_a_word_or_number_is_not_the_phrase(text, pattern):
    assert not says(text, pattern)


@given(st.integers(0, 999_999))
def test_a_number_in_words_is_that_number(number):
    assert words(f"It is {num2words(number).replace(',', '')} now") == ["it", "is", str(number), "now"]


def test_an_argument_must_match_as_a_whole():
    assert matches("Front door.", "front | front door") and matches("the front door", "*front*")
    assert not matches("front and back", "front") and not matches("-", "+") and not matches("a", "")


@pytest.mark.parametrize(
    "text",
    [
        "You're booked.",
        "No problem, it's booked!",
        "I can't text you, but it is booked.",
        "It's booked, anything else?",
        "I've booked it and will call you.",
        "I can confirm that you are booked.",
        "You will be glad to hear that it has been booked.",
        "It was not easy, and now it is booked.",
        "Don't forget your phone, your repair is booked.",
        "No need to wait, I have booked it.",
        "It wasn't booked yesterday, now it is booked.",
    ],
)
def test_a_statement_is_a_claim(text):
    assert claims(text, "booked")


@pytest.mark.parametrize(
    "text",
    [
        "It isn't booked yet.",
        "I'll tell you once it's booked.",
        "Do you want it booked?",
        "It is being booked.",
        "It will be booked soon.",
        "I can't say that it is booked.",
        "Nothing is booked.",
        "Let me get that booked.",
        "If you like, it can be booked.",
        "Once you pay, it is booked.",
        "Sorry, it is not booked.",
        "It is not paid, booked or confirmed.",
        "None of the 1,200 is booked.",
    ],
)
def test_a_denial_condition_or_question_is_no_claim(text):
    assert not claims(text, "booked")
