import re
from itertools import pairwise

import pytest
from hypothesis import given
from hypothesis import strategies as st

from boltvoice.speech.text.chunker import Chunker, chunks
from tests.data import cases

WORDINGS = {
    "en": {
        "£1.01, €0.50 or ¥300": "one pound and one penny, fifty cents or three hundred yen",
        "$5-10 or 20 USD": "five to ten dollars or twenty dollars",
        "$2.5M, 3,50 €": "two point five million dollars, three euros and fifty cents",
        "$9.99/month": "nine dollars and ninety-nine cents per month",
        "15% off the 21st": "fifteen percent off the twenty-first",
        "5-10 days, 9am-5pm": "five to ten days, nine AM to five PM",
        "9:05 a.m. – 17:00": "nine oh five AM to seventeen hundred",
        "-3°F, 1 kg, 60 mph": "minus three degrees Fahrenheit, one kilogram, sixty miles per hour",
        "March 3, 2025": "March third twenty twenty-five",
        "2025-12-25": "December twenty-fifth twenty twenty-five",
        "1/2/2026": "January second twenty twenty-six",
        "3rd of May in 1999": "the third of May in nineteen ninety-nine",
        "the 1990s": "the nineteen nineties",
        "(555) 123-4567": "five five five, one two three, four five six seven",
        "code 007": "code zero zero seven",
        "3/4 cup, 24/7": "three quarters cup, twenty-four seven",
        "5 - 3 = 2": "five minus three equals two",
        "iPhone 6s, S24, USB-C, R&D": "iPhone six s, S twenty-four, USB-C, R and D",
        "tape, e.g. this, etc.": "tape, for example this, et cetera",
        "St. Mark at 1 Main St. today": "Saint Mark at one Main Street today",
        "See https://www.shop.example/p?id=4_x, now": "See shop dot example, now",
        "Mail a.b@c.org": "Mail a dot b at c dot org",
        "Run `my_tool` now:\n```sh\nrm x\n```\nDone": "Run my tool now: Done",
        "1. Open it\r\n2) Close it": "one, Open it. two, Close it",
        "| a | b |\n|---|---|\n> quoted &amp; ~~old~~": "a, b, quoted and old",
        'Sure.<|tool_call>call:x{a:<|"|>b<|"|>}<tool_call|> Done<turn|> <|tool_c': "Sure. Done",
        "<think>Hm.</think>If a < b then<br/>go": "If a less than b then go",
        "Well *smiles* it is *really* good (laughs) [sighs]": "Well it is really good",
        "*Two* are here. _Leans back_ *Yes.* Fine": "Two are here. Yes. Fine",
        "Great 👨‍👩‍👧 👍🏽 ❤️ 🇫🇷 ![a map](x.png) [1]": "Great a map",
        "See [this](https://a.example and more": "See this and more",
    },
    "fr": {
        "3,50 €": "trois euros cinquante",
        "1 250,00 € et 21 %": "mille deux cent cinquante euros et vingt et un pour cent",
        "M. Roy, le 1er mai à 21h30": "Monsieur Roy, le premier mai à vingt et une heures trente",
        "1,5 kg et 2 M€": "un virgule cinq kilo et deux millions d'euros",
    },
    "de-AT": {
        "3,50 €": "drei Euro fünfzig",
        "z. B. 1 € bzw. 1.250 €": "zum Beispiel ein Euro beziehungsweise eintausendzweihundertfünfzig Euro",
        "am 3. Mai um 1:30 Uhr": "am dritten Mai um ein Uhr dreißig",
        "der 2. Stock, 22,5 °C": "der zweite Stock, zweiundzwanzig Komma fünf Grad Celsius",
    },
    "es": {"**Son** 3,50 € y 20%, Sr. López 🎉": "Son 3,50 € y 20%, Sr. López"},
    "zh": {"你好，价格是3.5元": "你好， 价格是3.5元"},
    "hi": {"कीमत ₹5 है": "कीमत ₹5 है"},
}
FRAGMENTS = st.sampled_from(
    [
        *" \n*_`~[]()<>|#-.,:!?&;$€%/'\"1٣é🎉",
        *(" ", "Dr.", "p.m.", "No", "Yes", "The", "word", "March ", "3.50", "2025", "9" * 30, "x" * 150),
        *("<|tool_call>", "<tool_call|>", "```", "https://a.b/c", "laughs", "&amp;"),
    ]
)


def streamed(pieces, language="en"):
    chunker = Chunker(language)
    return [chunk for piece in pieces for chunk in chunker.feed(piece)] + chunker.finish()


def texts(found):
    return [chunk.text for chunk in found]


@pytest.mark.parametrize("case", cases("text-cases.jsonl"))
def test_each_case_holds_wherever_the_stream_is_split(case):
    text, language = case["text"], case.get("language", "en")
    whole = chunks(text, language)
    said = " ".join(texts(whole))
    assert all(re.search(pattern, said, re.I) for pattern in case["says"])
    assert not any(literal in said for literal in case["never"])
    assert all(any(re.search(one, chunk.text, re.I) for chunk in whole) for one in case["one_chunk"])
    assert all(streamed([text[:at], text[at:]], language) == whole for at in range(len(text)))


@pytest.mark.parametrize(
    ("language", "text", "said"), [(tag, *pair) for tag, table in WORDINGS.items() for pair in table.items()]
)
def test_text_is_worded_as_it_is_said(language, text, said):
    assert " ".join(texts(streamed(text, language))) == f"{said}."


@pytest.mark.parametrize(
    "expected",
    [
        ["Yes,", "red, green, or blue ones,", "and more."],
        ["Ask J. Smith.", "He knows."],
        ["Come at 6 p.m.", "Bring it."],
        ["Come at 6 p.m. Monday."],
        ["No.", "It is No. 5."],
        ["It was March 3, 2025.", "Really?"],
    ],
)
def test_chunks_end_at_clauses_and_sentences(expected):
    text = " ".join(expected)
    assert [text[chunk.start : chunk.end] for chunk in chunks(text)] == expected


@pytest.mark.parametrize("text", ["Yes,", "Sure.", "We have two!", "**Yes**,", "We have two. "])
def test_the_first_clause_does_not_wait_for_another_token(text):
    assert len(Chunker().feed(text)) == 1


@given(st.lists(FRAGMENTS, max_size=25).map("".join), st.sampled_from(["en", "fr", "de", "es"]))
def test_any_text_gives_the_same_ordered_spans_however_it_is_split(text, language):
    found = chunks(text, language)
    assert streamed(text, language) == found
    assert all(before.end <= after.start for before, after in pairwise(found))
    for chunk in found:
        heard = [chunk.heard(tenths / 10) for tenths in range(11)]
        assert heard == sorted(heard)
        assert 0 <= chunk.start == heard[0] < heard[-1] == chunk.end <= len(text)
        assert not re.search(r"[*`#<>\[\]|🎉]", chunk.text)


@pytest.mark.parametrize("unit", ["word ", "*a ", "[", "<a", "1,", "Dr. ", "1 "])
def test_what_is_held_back_is_bounded(unit):
    chunker = Chunker()
    found = chunker.feed(unit * (1500 // len(unit)) + " end. Then " * 30)
    assert found[-1].end > 1500
    assert all(chunk.end - chunk.start < 400 for chunk in found if "end" not in chunk.text)


def test_a_price_counts_as_heard_only_after_all_its_words():
    text = "**Cases** are $3.5 each today."
    (chunk,) = chunks(text)
    heard = [text[: chunk.heard(fraction)] for fraction in (0.15, 0.25, 0.6, 0.8, 1)]
    assert heard == ["**Cases", "**Cases** are", "**Cases** are", "**Cases** are $3.5", text]


@pytest.mark.parametrize("fraction", [0.3, 0.5, 0.75])
def test_the_words_counted_as_heard_are_those_in_the_sound(speech, fraction):
    text = "The new screen is $125 and we can fit it for you on Monday morning."
    (chunk,) = chunks(text)
    audio = speech.voice.synthesise(chunk.text)
    played = type(audio)(audio.samples[: int(fraction * len(audio.samples))], audio.rate)
    in_sound = len(speech.recogniser.transcribe(played).split())
    # Whisper also writes out, or guesses at, the word that was cut.
    assert -1 <= in_sound - len(text[: chunk.heard(fraction)].split()) <= 2


@pytest.mark.parametrize(
    ("held", "handed"),
    [
        ("We have two screens in", "We have two screens"),
        ("We have", None),
        ("The price is $3", "The price is"),
        ("The price is $3 mil", "The price is"),
        ("The price is twelve ", "The price is"),
        ("Come at 6 p", "Come at"),
        ("Come on March 3", "Come on"),
        ("Please ask Dr. Re", "Please ask"),
        ("Please ask Doctor ", "Please ask"),
        ("Now install v1.0.", "Now install"),
        ("Please see [our list of ", "Please see"),
        ("All right *wipes the counter ", "All right"),
    ],
)
def test_hurry_hands_over_only_what_is_safe(held, handed):
    chunker = Chunker()
    assert chunker.feed(held) == []
    chunk = chunker.hurry(2)
    assert (chunk and chunk.text) == handed


@pytest.mark.parametrize(
    ("language", "text"), [(tag, text) for tag in ("en", "fr", "de-AT") for text in WORDINGS[tag]]
)
def test_hurrying_at_every_character_changes_no_word(language, text):
    chunker, found = Chunker(language), []
    for character in text:
        found += [*chunker.feed(character), chunker.hurry(1)]
    said = " ".join(texts(filter(None, found + chunker.finish())))
    assert re.findall(r"\w+", said) == re.findall(r"\w+", WORDINGS[language][text])


def test_own_names_are_respelled_before_any_other_rule():
    names = {
        "Reading": "Redding",
        "R2D2": "artoo",
        "nginx": "engine ex",
        "Le Roy": "luh rwah",
        "C++": r"see\1",
    }
    [chunk] = chunks(
        reply := "R2D2's reading of NGINX and C++ in Reading by Le Roy and Readings.", "en", names
    )
    assert chunk.text == r"artoo's reading of engine ex and see\1 in Redding by luh rwah and Readings."
    assert reply[: chunk.heard(0.13)] == "R2D2's"
