import pytest

from boltvoice.errors import InputError
from boltvoice.tasks.ifeval import Instruction, follows
from boltvoice.tasks.ifeval.checks import CHECKS
from boltvoice.tasks.ifeval.training_checks import TRAINING_CHECKS

ENGLISH = "the ferry leaves the harbour before the market opens in the morning"
GERMAN = "der zug fährt heute leider erst am späten nachmittag ab"

# An id, its arguments, a reply that follows it, and near misses.
EXAMPLES = [
    (
        "change_case:capital_word_frequency",
        {"capital_relation": "at least", "capital_frequency": 3},
        "I DON'T know.",
        "A WELL-KNOWN Fact.",
    ),
    ("change_case:english_capital", {}, ENGLISH.upper(), f"{ENGLISH.upper()} ok"),
    ("change_case:english_lowercase", {}, ENGLISH, ENGLISH.capitalize(), GERMAN),
    (
        "combination:repeat_prompt",
        {"prompt_to_repeat": "Name a bird. "},
        "name a bird.\nWren",
        "Sure. Name a bird.",
    ),
    ("combination:two_responses", {}, "Tea\n******\nMilk\n******", "Tea******Tea", "Tea************Milk"),
    (
        "detectable_content:number_placeholders",
        {"num_placeholders": 2},
        "[name] at [time]",
        "[name] at [two\nlines]",
    ),
    (
        "detectable_content:postscript",
        {"postscript_marker": "P.S."},
        "Bye.\np. s. Write.",
        "Bye.\nPS: Write.",
    ),
    ("detectable_format:constrained_response", {}, "Well. My answer is no.", "My answer is No."),
    ("detectable_format:json_format", {}, '```json\n{"a": 1}\n```', "{'a': 1}", "[" * 5000),
    (
        "detectable_format:multiple_sections",
        {"section_spliter": "Day", "num_sections": 2},
        "Day 1\nDay2",
        "Day 1\nDAY 2",
    ),
    (
        "detectable_format:number_bullet_lists",
        {"num_bullets": 2},
        "**List**\n* a\n  - b",
        "* a\n* b\n* c",
        "1. a\n2. b",
    ),
    ("detectable_format:number_highlighted_sections", {"num_highlights": 2}, "*a* and **b**", "*a* and * *"),
    ("detectable_format:title", {}, "<<Tides>>", "<<< >>>", "<<Two\nlines>>"),
    ("keywords:existence", {"keywords": ["c++", "tea"]}, "C++ and teapots", "c and tea"),
    ("keywords:forbidden_words", {"forbidden_words": ["tea", "milk"]}, "A teapot.", "No MILK."),
    (
        "keywords:frequency",
        {"keyword": "tea", "relation": "less than", "frequency": 2},
        "Tea.",
        "Tea, teapot.",
    ),
    (
        "keywords:letter_frequency",
        {"letter": "#", "let_relation": "at least", "let_frequency": 2},
        "#a #b",
        "#a",
    ),
    ("language:response_language", {"language": "de"}, GERMAN, ENGLISH),
    (
        "length_constraints:nth_paragraph_first_word",
        {"num_paragraphs": 2, "nth_paragraph": 2, "first_word": "then"},
        'Go.\n\n"Then, stop."',
        "Then go.\n\nStop.",
        "Go.\n\nThen.\n\nEnd.",
        "Go.\n\n\n\nThen.",
    ),
    (
        "length_constraints:number_paragraphs",
        {"num_paragraphs": 2},
        "***\nOne\n***\nTwo",
        "One\n\nTwo",
        "One\n***\n***\nTwo",
    ),
    (
        "length_constraints:number_sentences",
        {"relation": "less than", "num_sentences": 3},
        "Dr. Hale paid $3.50 at 9 a.m. today. Why?",
        "One. Two! Three",
    ),
    (
        "length_constraints:number_words",
        {"relation": "at least", "num_words": 3},
        "It's late.",
        "Too - late.",
    ),
    ("punctuation:no_comma", {}, "None here.", "It is 1,000."),
    (
        "startend:end_checker",
        {"end_phrase": "Any questions?"},
        '"Done. any questions?"',
        "Any questions? Bye.",
    ),
    ("copy:copy", {"prompt_to_repeat": "Go."}, "go.", "Go. Gone."),
    ("copy:copying_multiple", {"prompt_to_repeat": "Go.", "N": 2}, "Go.\n******\nGo.", "Go.", "Go.******No."),
    ("copy:copying_simple", {"prompt_to_repeat": "Go."}, "Go.", "Sure. Go."),
    ("copy:repeat_phrase", {"phrase": "Time heals all", "small_n": 1}, "Time takes all.", "Time heals all."),
    ("count:count_increment_word", {"keyword1": ["tea"], "keyword2": "jam"}, "Jam, tea, jam", "Tea, jam"),
    ("count:count_unique", {}, "Tea, jam, milk.", "Tea and tea"),
    ("count:counting_composition", {"n_sent": 1, "n_words": 2}, "\n* * *\n".join(["We sail."] * 3), "We go."),
    ("count:lowercase_counting", {"N": 1}, "We Sail at Dawn", "We sail at Dawn"),
    ("detectable_format:bigram_wrapping", {}, "<<We sail>> <<now>>.", "<<We sail>> now", "<<We>>", "We"),
    ("detectable_format:sentence_hyphens", {}, "We sail.-You row.", "We sail.- You row.", "We sail."),
    ("detectable_format:square_brackets", {}, "[We] [sail.]", "[We sail]"),
    ("first_word:first_word_answer", {"first_word": "tea"}, "Tea, please.", "Teapots, please."),
    ("first_word:first_word_sent", {"first_word": "tea"}, "Tea is hot. Tea is up.", "Tea is hot. So is jam."),
    ("keywords:exclude_word_harder", {"keyword": "tea"}, "A teapot.", "Tea."),
    ("keywords:keyword_specific_position", {"keyword": "tea", "n": 2, "m": 2}, "Hi. Yes, tea.", "Yes, tea."),
    ("keywords:no_adjacent_consecutive", {}, "Big apples", "Apples burn"),
    ("keywords:palindrome", {}, "At noon.", "I saw a cat."),
    ("keywords:start_end", {}, "Tea is tea", "Tea is tea.", "Tea"),
    (
        "keywords:word_count_different_numbers",
        {"keyword": "a", "relation": "at least", "frequency": 1},
        "A",
        "B",
    ),
    ("keywords:word_once", {"keyword": "tea"}, "Tea.", "Tea, tea.", "Jam."),
    ("last_word:last_word_answer", {"last_word": "tea"}, "I want tea!", "Tea, please."),
    ("last_word:last_word_sent", {"last_word": "tea"}, "Make tea. Pour tea.", "Boil water. Pour tea."),
    ("letters:letter_counting", {"relation": "less than", "N": 3}, "No, 12.", "Yes"),
    ("letters:letter_counting2", {"letter": "a", "let_relation": "at least", "let_frequency": 1}, "A", "B"),
    ("new:copy_span_idx", {"prompt_to_repeat": "Set sail now", "n_start": 4, "n_end": 7}, "sail", "sail now"),
    ("paragraphs:paragraphs", {}, "One\n***\nTwo", "One\n\nTwo"),
    ("paragraphs:paragraphs2", {}, "One\n\nTwo", "One\nTwo"),
    ("punctuation:punctuation_dot", {}, "Go!", "Go."),
    ("punctuation:punctuation_exclamation", {}, "Go.", "Go!"),
    ("startend:quotation", {}, ' "One\ntwo" ', '"', '"One".'),
]


@pytest.mark.parametrize("example", EXAMPLES, ids=lambda example: example[0])
def test_a_reply_passes_and_its_near_misses_and_silence_fail(example):
    name, kwargs, right, *misses = example
    assert follows(name, kwargs, right)
    assert [miss for miss in (*misses, " \n") if follows(name, kwargs, miss)] == []


def test_every_instruction_has_an_example():
    assert {example[0] for example in EXAMPLES} == {*CHECKS, *TRAINING_CHECKS}


@pytest.mark.parametrize("text", ['Sure:\n"Tea"', '"Tea"\nEnjoy!', 'Sure:\n**"Tea"**\nEnjoy!'])
def test_the_loose_verdict_forgives_outer_lines_and_asterisks(text):
    quoted = Instruction.of("startend:quotation", {})
    assert quoted.loosely_followed_by(text)
    assert not quoted.followed_by(text)


def test_the_loose_verdict_is_not_won_by_removing_the_only_line():
    assert not Instruction.of("punctuation:no_comma", None).loosely_followed_by("Yes, please.")


def test_arguments_that_went_through_a_table_read_the_same():
    kwargs = {"num_bullets": 1.0, "language": None, "keywords": None}
    assert Instruction.of("detectable_format:number_bullet_lists", kwargs).arguments == {"num_bullets": 1}


@pytest.mark.parametrize(
    ("name", "kwargs", "named"),
    [
        ("words:palindrome", {}, "'words:palindrome' is no IFEval instruction"),
        ("length_constraints:number_words", {"relation": "at least"}, "'num_words'"),
        ("length_constraints:number_words", {"relation": "about", "num_words": 3}, "'relation'"),
        ("punctuation:no_comma", {"commas": 0}, "'commas'"),
        ("keywords:existence", {"keywords": []}, "'keywords'"),
    ],
)
def test_an_instruction_that_cannot_be_checked_is_refused(name, kwargs, named):
    with pytest.raises(InputError, match=named):
        follows(name, kwargs, "Text.")
