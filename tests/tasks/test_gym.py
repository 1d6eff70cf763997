import json

import pytest

from boltvoice.chat.messages import ToolCall
from boltvoice.errors import InputError
from boltvoice.tasks.gym import read_rows
from boltvoice.tasks.task import Reply

ASK = {"input": [{"role": "user", "content": "Do what I asked you for earlier."}]}
TOOL = {"type": "function", "name": "ring", "parameters": {"type": "object", "properties": {"who": {}}}}
PET = {"type": "object", "properties": {"name": {"type": "string"}, "age": {"type": "integer"}}}


@pytest.fixture
def task_of(tmp_path):
    def read(request=ASK, **fields):
        path = tmp_path / "rows.jsonl"
        row = json.dumps({"responses_create_params": request, **fields})
        path.write_bytes(f"\ufeff\r\n{row}\r\n\r\n".encode())
        (task,) = read_rows(path)
        return task

    return read


def ring(who):
    return ToolCall("1", "ring", {"who": who})


def test_a_responses_request_becomes_a_prompt(task_of):
    items = [
        {"role": "user", "content": [{"type": "input_text", "text": "Ring Bo."}]},
        {"type": "reasoning", "summary": []},
        {"type": "function_call", "call_id": "a", "name": "ring", "arguments": '{"who": "Bo"}'},
        {"type": "function_call_output", "call_id": "a", "output": "busy"},
    ]
    task = task_of(
        {"instructions": "Be kind.", "input": items, "tools": [TOOL]}, expected_action={"type": "message"}
    )
    system, user, assistant, result = task.prompt.messages
    assert (system.content, user.content, result.content) == ("Be kind.", "Ring Bo.", "busy")
    assert assistant.tool_calls == (ToolCall("a", "ring", {"who": "Bo"}),)
    assert task.verify(Reply("The line is busy.")).passed
    assert not task.verify(Reply()).passed and not task.verify(Reply(calls=(ring("Bo"),))).passed


def test_expected_calls_are_compared_by_gyms_rule_but_a_surplus_is_not_free(task_of):
    calls = [{"name": "ring", "arguments": json.dumps({"who": who})} for who in ("Dr Ann Lee", "Bo")]
    task = task_of(expected_action={"type": "function_call_batch", "calls": calls})
    assert task.verify(Reply(calls=(ring("Bo"), ring("ann lee")))).passed
    assert not task.verify(Reply(calls=(ring("Bo"), ring("ann lee"), ring("Cy")))).passed


def test_instructions_must_all_be_followed(task_of):
    ids = ["punctuation:no_comma", "keywords:existence"]
    task = task_of(verifier_metadata={"instruction_id_list": ids, "kwargs": [None, {"keywords": ["tea"]}]})
    assert [task.verify(Reply(text)).credit for text in ("Have tea.", "Well, tea.", "Well, no.")] == [
        1,
        0.3,
        0,
    ]


@pytest.mark.parametrize(
    ("notation", "good", "bad"),
    [
        ("json", '{"name": "Rex", "age": 3}', '{"name": "Rex"}'),
        ("yaml", "name: Rex\nage: 3", "name: &a Rex\nage: 3\nother: *a"),
        ("toml", 'name = "Rex"\nage = 3', 'name = "Rex"\nage = "3"'),
        ("xml", "<pet><name>Rex</name><age>3</age></pet>", "<pet><name>Rex</name><age>old</age></pet>"),
        ("csv", "name,age\nRex,3", "name,age\nRex"),
    ],
)
def test_structured_output_has_every_property_and_no_other(task_of, notation, good, bad):
    task = task_of(schema_str=json.dumps(PET), schema_type=notation)
    assert task.verify(Reply(good)).passed and not task.verify(Reply(bad)).passed


@pytest.mark.parametrize(
    "text", ["a: !!bool x", 'a: !!int ""', "a: !!timestamp x", "a: .nan", "1: 2", "a: " + "[" * 400]
)
def test_a_strange_reply_only_fails(task_of, text):
    schema = {"properties": {"a": {"type": "number", "multipleOf": 0.5}}, "patternProperties": {"x": {}}}
    assert not task_of(schema_str=json.dumps(schema), schema_type="yaml").verify(Reply(text)).passed


def test_structured_output_may_be_asked_for_as_a_call(task_of):
    task = task_of(schema_str=json.dumps(PET), response_mode="tool_call", tool_name="save")
    assert task.verify(Reply(calls=(ToolCall("1", "save", {"name": "Rex", "age": 3}),))).passed
    assert not task.verify(Reply('{"name": "Rex", "age": 3}')).passed


def test_formatting_counts_matching_lines(task_of):
    task = task_of(verifier={"type": "regex", "verify_regex": [r"^- \w"], "verify_min_matches": 2.0})
    assert task.verify(Reply("- a\n- b")).passed and not task.verify(Reply("- a\nb")).passed


def test_citations_are_just_the_expected_markers(task_of):
    task = task_of(verifier={"type": "string_match", "patterns": [r"\[\d\]"], "expected_markers": ["[2]"]})
    assert [task.verify(Reply(text)).passed for text in ("So [2].", "So.", "So [2][3].")] == [
        True,
        False,
        False,
    ]


def test_a_row_with_only_a_prompt_is_for_the_judge(task_of):
    assert task_of(principle="Be brief.").principle == "Be brief."
    assert task_of().principle


@pytest.mark.parametrize(
    ("fields", "words"),
    [
        ({"request": {"input": [7]}}, "input must be a list of objects"),
        (
            {"expected_action": {"type": "function_call", "name": "x", "arguments": "{"}},
            "arguments is not JSON",
        ),
        ({"schema_str": '{"type": 7}'}, "not a JSON Schema"),
        ({"verifier": {"type": "regex", "verify_regex": ["("]}}, "no regular expression"),
        ({"verifier": {"type": "regex", "verify_regex": [], "verify_min_matches": "N/A"}}, "a whole number"),
        ({"instruction_id_list": ["made:up"], "kwargs": [{}]}, "no IFEval instruction"),
        ({"expected_answer": "4"}, "a verifier that boltvoice does not"),
    ],
)
def test_a_bad_row_is_named_by_its_line(task_of, fields, words):
    with pytest.raises(InputError, match=rf"rows.jsonl, line 2: .*{words}"):
        task_of(**fields)
