import pytest

from boltvoice.errors import InputError
from boltvoice.evals.suite import Sources
from boltvoice.evals.suites.ifeval import SUITE
from tests.data import public_data
from tests.evals.suites.publications import play, write_rows

ROW = {
    "key": 7,
    "prompt": "Name a tea, in quotes and with no comma.",
    "instruction_id_list": ["startend:quotation", "punctuation:no_comma"],
    "kwargs": [{}, {}],
}


async def test_the_score_is_strict_and_the_loose_verdicts_are_measures(tmp_path, scripted):
    write_rows(tmp_path / "input_data.jsonl", ROW)
    scripted.say('"Assam"', 'Sure:\n"Assam"')
    right, wrapped = [await play(SUITE, tmp_path, scripted) for _ in range(2)]
    assert (right.score, right.reason) == (1, "")
    assert (wrapped.score, wrapped.reason) == (0, "Not followed: startend:quotation.")
    assert wrapped.measures == {"loose": 1, "instruction_strict": [0, 1], "instruction_loose": [1, 1]}
    assert [message.content for message in scripted.requests[0].prompt.messages] == [ROW["prompt"]]


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"kwargs": [{}]}, "differ in length"),
        ({"instruction_id_list": ["startend:rhyme", "punctuation:no_comma"]}, "no IFEval instruction"),
        ({"prompt": " "}, "'prompt' is empty"),
        ({"key": 7}, "'7' is also on line 1"),
    ],
)
def test_a_wrong_row_is_refused_with_its_line(tmp_path, change, message):
    path = write_rows(tmp_path / "input_data.jsonl", ROW, ROW | {"key": 8} | change)
    with pytest.raises(InputError, match=rf"input_data\.jsonl, line 2: .*{message}"):
        SUITE.cases(Sources(path))


def test_the_published_file_gives_every_prompt():
    assert len(SUITE.cases(Sources(public_data("ifeval")))) == 541
