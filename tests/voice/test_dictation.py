import pytest

from boltvoice.voice.dictation import is_unfinished

PHONE, EMAIL, ADDRESS = "What is your phone number?", "And your email address?", "What is your address?"


@pytest.mark.parametrize(
    ("asked", "text"),
    [
        ("", "My phone number is 415."),
        ("", "My number's 415-555?"),
        ("", "You can call me on 020 7946 095."),
        ("", "My mobile number is plus 44."),
        ("", "My phone number is four one five."),
        ("", "The order is 4-8-2."),
        (PHONE, "415."),
        (PHONE, "Sure, it's 415. 555."),
        ("", "The card number is 4111 1111."),
        ("", "My email is sam.lee."),
        ("", "My email address is sam at example."),
        (EMAIL, "Sam."),
        ("", "I live at 42."),
        ("", "My address is 42 Elm."),
        (ADDRESS, "42 Elm Street."),
        ("", "It's Siobhan, S-I-O."),
        ("", "That is spelled S."),
        ("", "B as in Bravo."),
        ("Could you spell that?", "SIO."),
    ],
)
def test_unfinished_details_keep_the_turn_open(asked, text):
    assert is_unfinished(text, asked, "en")


@pytest.mark.parametrize(
    ("asked", "text"),
    [
        ("", "Is there a screen for the iPhone 17?"),
        ("", "My ticket is 65."),
        ("", "Book it for 10."),
        ("", "415."),
        ("", "It costs 1,250."),
        ("", "My order number is 4821."),
        ("", "My number is 65."),
        ("", "Call me at 5."),
        ("", "Call me at 5.30."),
        ("", "Is the code 1 2 3 4?"),
        ("", "What is your phone number?"),
        ("", "My phone number is 415-555-0132."),
        ("", "My phone number is 4 1 5 5 5 5 0 1 3 2."),
        ("", "Call me on 020 7946 0958."),
        (PHONE, "Book it for 10."),
        (PHONE, "I was born in 1985."),
        ("I have your phone number. Which year?", "1985."),
        ("", "The card number is 4111 1111 1111 1111."),
        ("", "Can you email me?"),
        ("", "My email is broken."),
        ("", "My email is sam.lee@example.com."),
        (EMAIL, "Sam at example dot com."),
        (EMAIL, "I would rather not say."),
        ("", "I live at 42 Elm Street."),
        (ADDRESS, "42 Elm Street, Springfield."),
        ("", "It's Smith, S-M-I-T-H."),
        ("", "Can you spell NASA?"),
        ("", "I live in the U.S.A."),
        ("", "Go with plan B."),
    ],
)
def test_finished_sentences_do_not(asked, text):
    assert not is_unfinished(text, asked, "en")


@pytest.mark.parametrize(
    ("language", "begun", "rest"),
    [
        ("fr", "Mon numéro est le 06 12", " 34 56 78."),
        ("de", "Meine Handynummer ist 0151", " 2345678."),
        ("es", "Mi número es el 612", " 345 678."),
    ],
)
def test_phone_numbers_in_other_languages(language, begun, rest):
    assert is_unfinished(f"{begun}.", "", language) and not is_unfinished(begun + rest, "", language)
