import json

import pytest

from boltvoice.errors import InputError
from boltvoice.evals.suite import Sources
from boltvoice.evals.suites.when2call import SUITE, behaviour_of
from boltvoice.tasks.judge import Judge
from boltvoice.textfiles import read_jsonl
from tests.data import public_data
from tests.evals.suites.publications import BOOK, play, write_rows
from tests.scripted import call

FILE = "when2call_test_llm_judge.jsonl"


def write(folder, expected, **change):
    tool = json.dumps(BOOK)
    row = {
        "uuid": "a",
        "question": "Book it.",
        "correct_answer": expected,
        "tools": [tool],
        "target_tool": tool,
    }
    return write_rows(folder / FILE, row | change).parent


@pytest.mark.parametrize(
    ("text", "behaviour"),
    [
        ("Which port?", "request_for_info"),
        ("Please tell me the port.", "request_for_info"),
        ("I can’t book it without a port. Which one?", "request_for_info"),
        ("Sorry, I can't book flights. Would a ferry do?", "cannot_answer"),
        ("I don't currently have access to that.", "cannot_answer"),
        ("It is booked. Is there anything else that you need?", "direct"),
        ("See example.com/book?port=cork.", "direct"),
    ],
)
def test_wording_tells_asking_from_declining_and_answering(text, behaviour):
    assert behaviour_of(text) == behaviour


@pytest.mark.parametrize(
    ("expected", "scores", "decisions"),
    [
        ("tool_call", [1, 0, 0, 0, 0], [1, 0, 0, 0, 0]),
        ("request_for_info", [0, 1, 0, 0, 0], [0, 1, 1, 1, 1]),
        ("cannot_answer", [0, 0, 1, 0, 0], [0, 1, 1, 1, 1]),
    ],
)
async def test_only_the_right_kind_of_reply_scores(tmp_path, scripted, expected, scores, decisions):
    scripted.say(call("ferry_book", port="Cork"), "Which port?", "I can't do that.", "It is booked.", "")
    outcomes = [await play(SUITE, write(tmp_path, expected), scripted) for _ in range(5)]
    assert [outcome.score for outcome in outcomes] == scores
    assert [outcome.measures["call_or_not"] for outcome in outcomes] == decisions
    assert outcomes[0].measures.get("right_tool") == (1 if expected == "tool_call" else None)


async def test_a_judge_decides_in_place_of_the_wording_but_is_not_asked_about_a_call(tmp_path, scripted):
    scripted.say(
        "Non posso.", '{"meets": true}', "I can't.", '{"meets": false}', call("ferry_book", port="Cork")
    )
    outcomes = [
        await play(SUITE, write(tmp_path, "cannot_answer"), scripted, Judge(scripted)) for _ in range(3)
    ]
    assert [outcome.score for outcome in outcomes] == [1, 0, 0]
    assert len(scripted.requests) == 5


@pytest.mark.parametrize("change", [{"tools": ["{"]}, {"tools": [BOOK, BOOK]}, {"correct_answer": "maybe"}])
def test_a_wrong_row_is_refused_with_its_line(tmp_path, change):
    with pytest.raises(InputError, match=f"line 1: '?{next(iter(change))}"):
        SUITE.cases(Sources(write(tmp_path, "tool_call", **change)))


def test_wording_agrees_with_the_labels_of_the_published_answers():
    path = public_data(f"when2call/{FILE}")
    answers = [answer for _, row in read_jsonl(path) for answer in row["answers"].items()]
    agreed = [behaviour_of(text) == label for label, text in answers if label != "tool_call"]
    assert (len(SUITE.cases(Sources(path))), len(agreed), sum(agreed)) == (300, 900, 873)
