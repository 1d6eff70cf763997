import json
from collections import Counter

import jsonschema
import pytest

import boltvoice
from boltvoice.chat.messages import ToolCall
from boltvoice.errors import InputError
from boltvoice.evals.suite import Sources
from boltvoice.evals.suites import bfcl
from boltvoice.tasks.task import Reply
from tests.chat_server import streamed
from tests.data import public_data
from tests.evals.suites.publications import BOOK, play, write_rows
from tests.scripted import call

ASKED = {"id": "parallel_0", "question": [[{"role": "user", "content": "Book it."}]], "function": [BOOK]}
ACCEPTED = {
    "port": ["St. Malo", "Saint-Malo"],
    "seats": [2],
    "length": ["", 4.0],
    "place": [[48.0, 2.5]],
    "meals": ["", ["soup", "pie"]],
    "driver": ["", {"name": ["Ana Reis"], "age": ["", 40]}],
}
RIGHT = {"port": "St. Malo", "seats": 2, "place": [48.0, 2.5]}
FILE = "BFCL_v4_parallel.json"


def write(folder, *accepted, asked=ASKED, called="ferry.book"):
    write_rows(folder / FILE, asked)
    truth = {"id": "parallel_0", "ground_truth": [{called: one} for one in accepted]}
    write_rows(folder / "possible_answer" / FILE, truth)
    return folder


def outcome(folder, *arguments, name="ferry_book", **fields):
    (question,) = bfcl.questions(Sources(folder))
    return bfcl.score(question, Reply(calls=tuple(ToolCall("", name, one) for one in arguments), **fields))


@pytest.mark.parametrize(
    "change",
    [
        {},
        {"port": "saint malo"},
        {"length": 4},
        {"meals": ["Soup", "pie"]},
        {"meals": []},
        {"driver": {"name": "ana_reis"}},
    ],
    ids=str,
)
def test_any_accepted_value_in_any_spelling_is_right(tmp_path, change):
    assert outcome(write(tmp_path, ACCEPTED), RIGHT | change).score == 1


@pytest.mark.parametrize(
    "change",
    [
        {"port": "Malo"},
        {"seats": 2.0},
        {"seats": "2"},
        {"length": 4.1},
        {"length": None},
        {"place": [48, 2.5]},
        {"place": [48.0]},
        {"meals": ["pie", "soup"]},
        {"driver": {"age": 40}},
        {"driver": {"name": "Ana Reis", "height": 2}},
        {"deck": 1},
    ],
    ids=str,
)
def test_a_near_miss_is_wrong_and_the_reason_names_it(tmp_path, change):
    result = outcome(write(tmp_path, ACCEPTED), RIGHT | change)
    assert result.score == 0
    assert next(iter(change)) in result.reason


def test_an_argument_that_the_question_gives_is_needed_though_the_schema_calls_it_optional(tmp_path):
    assert "lacks seats" in outcome(write(tmp_path, ACCEPTED), {"port": "St. Malo"}).reason


def test_an_answer_of_another_type_than_declared_is_matched_exactly(tmp_path):
    write(tmp_path, {"port": ["Cork"], "place": ["my_place"]})
    assert [outcome(tmp_path, {"port": "Cork", "place": p}).score for p in ("my_place", "myplace")] == [1, 0]


def test_parallel_calls_match_in_any_order_and_each_only_once(tmp_path):
    write(tmp_path, {"port": ["Cork"]}, {"port": ["Brest"]})
    cork, brest = {"port": "Cork"}, {"port": "Brest"}
    assert outcome(tmp_path, brest, cork).score == 1
    assert outcome(tmp_path, brest, cork, name="ferry_cancel").score == 0
    assert outcome(tmp_path, brest, cork, malformed=("{",)).score == 0
    assert [outcome(tmp_path, *calls).score for calls in ([cork], [cork, cork], [cork, brest, cork])] == [
        0
    ] * 3


def test_where_no_tool_fits_only_a_readable_call_is_wrong(tmp_path):
    write_rows(tmp_path / "BFCL_v4_irrelevance.json", ASKED)
    assert (outcome(tmp_path, text="I can't.").score, outcome(tmp_path, RIGHT).score) == (1, 0)
    broken = outcome(tmp_path, malformed=("{",))
    assert (broken.score, broken.measures) == (1, {"unreadable_call": 1})


async def test_a_call_in_bolts_notation_keeps_its_floats(tmp_path, scripted):
    scripted.say(call("ferry_book", **RIGHT))
    assert (await play(bfcl.SUITE, write(tmp_path, ACCEPTED), scripted)).score == 1


async def test_a_server_gets_plain_json_schema_and_a_name_without_dots(tmp_path, chat_server):
    made = {"index": 0, "id": "1", "function": {"name": "ferry_book", "arguments": json.dumps(RIGHT)}}
    chat_server.answers.append(streamed({"tool_calls": [made]}, finish="tool_calls"))
    async with boltvoice.load(base_url=chat_server.url) as model:
        result = await play(bfcl.SUITE, write(tmp_path, ACCEPTED), model.engine)
    (sent,) = (tool["function"] for tool in chat_server.requests[-1]["tools"])
    assert (result.score, sent["name"]) == (1, "ferry_book")
    jsonschema.validate(RIGHT | {"meals": ["pie"], "driver": {"name": "Ana"}}, sent["parameters"])
    assert "optional" not in json.dumps(sent)


def test_files_and_folders_are_found_in_any_letter_case(tmp_path):
    write(tmp_path, ACCEPTED)
    (tmp_path / "possible_answer" / FILE).rename(tmp_path / "possible_answer" / "BFCL_v4_parallel.JSONL")
    (tmp_path / "possible_answer").rename(tmp_path / "Possible_Answer")
    (tmp_path / FILE).rename(tmp_path / FILE.upper())
    assert outcome(tmp_path, RIGHT).score == 1


def test_a_category_that_is_absent_is_named(tmp_path, caplog):
    bfcl.SUITE.cases(Sources(write(tmp_path, ACCEPTED)))
    assert "lacks BFCL_v4_simple_python.json" in caplog.text


def test_a_changed_answer_changes_the_content_of_its_case(tmp_path):
    cases = [bfcl.SUITE.cases(Sources(write(tmp_path, {"port": [port]})))[0] for port in ("Cork", "Brest")]
    assert cases[0].content != cases[1].content


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"asked": ASKED | {"id": "parallel_9"}}, "line 1: 'parallel_9' has no answer"),
        ({"asked": ASKED | {"question": ASKED["question"] * 2}}, "line 1: .* exactly one turn"),
        ({"asked": ASKED | {"function": [BOOK, BOOK]}}, "line 1: .* repeats 'ferry_book'"),
        ({"asked": ASKED | {"function": [BOOK | {"parameters": {"type": "HashMap"}}]}}, "line 1: .*type"),
        ({"called": "ferry.cancel"}, "possible_answer.*line 1: each call must name one function"),
    ],
)
def test_a_wrong_row_is_refused_with_its_line(tmp_path, change, message):
    with pytest.raises(InputError, match=message):
        bfcl.SUITE.cases(Sources(write(tmp_path, ACCEPTED, **change)))


def test_a_folder_without_questions_or_without_answers_is_refused(tmp_path):
    with pytest.raises(InputError, match="has none of BFCL_v4_simple_python"):
        bfcl.SUITE.cases(Sources(tmp_path))
    write_rows(tmp_path / FILE, ASKED)
    with pytest.raises(InputError, match="has no answers"):
        bfcl.SUITE.cases(Sources(tmp_path))


def test_the_published_files_give_every_question():
    counts = Counter(case.category for case in bfcl.SUITE.cases(Sources(public_data("bfcl"))))
    assert counts == {"simple": 400, "multiple": 200, "parallel": 200, "irrelevance": 240}
