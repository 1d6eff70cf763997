import functools

import pytest

from boltvoice.chat.wire import (
    message_from_wire,
    message_to_wire,
    prompt_from_wire,
    tool_to_wire,
    tools_from_wire,
)
from boltvoice.errors import InputError
from tests.data import cases

USER = {"role": "user", "content": "Hi"}
DEEP = functools.reduce(lambda inner, _: {"items": inner}, range(2000), {})


def function(name="f", **fields):
    return {"type": "function", "function": {"name": name, **fields}}


def calling(arguments):
    call = {"id": "c", **function(arguments=arguments)}
    return [
        USER,
        {"role": "assistant", "tool_calls": [call]},
        {"role": "tool", "tool_call_id": "c", "content": ""},
    ]


@pytest.mark.parametrize("case", cases("prompt-cases.jsonl"))
def test_a_prompt_survives_the_wire(case):
    prompt = prompt_from_wire(case["request"])
    again = {
        "messages": list(map(message_to_wire, prompt.messages)),
        "tools": list(map(tool_to_wire, prompt.tools)),
    }
    assert prompt_from_wire(case["request"] | again) == prompt


@pytest.mark.parametrize("arguments", ['{"a": 1}', {"a": 1}])
def test_arguments_are_an_object_or_its_json(arguments):
    assert prompt_from_wire({"messages": calling(arguments)}).messages[1].tool_calls[0].arguments == {"a": 1}


@pytest.mark.parametrize(
    ("fields", "complaint"),
    [
        ({"messages": None}, "messages must be a list, but it is missing"),
        ({"messages": []}, "messages is empty"),
        ({"messages": ["Hi"]}, r"messages\[0\] must be an object, but it is a string"),
        ({"messages": [{"role": "bot", "content": ""}]}, r"messages\[0\].role is 'bot'"),
        ({"messages": [{"role": "user", "content": 1}]}, r"messages\[0\].content must be a string"),
        ({"messages": [{"role": "user", "content": "\ud83d"}]}, "not valid Unicode"),
        (
            {"messages": [USER, {"role": "user", "content": [{"type": "image_url"}]}]},
            r"messages\[1\].*only text",
        ),
        ({"messages": [USER, {"role": "tool", "content": "2"}]}, r"messages\[1\].*pending.*TOOL UPDATE:"),
        ({"messages": [*calling("{}")[:2], USER]}, r"messages\[1\] calls f"),
        ({"messages": calling("[" * 100 + "]" * 100)}, "nested more than 64 deep"),
        ({"tools": [function(parameters=DEEP)]}, "nested more than 64 deep"),
        ({"tools": [function(f"f{n}") for n in range(129)]}, "129 tools.*BOLTVOICE_MAX_TOOLS"),
        ({"tools": [function(), function()]}, r"tools\[1\].function.name repeats"),
        ({"tools": [function("two words")]}, r"tools\[0\].function.name"),
        ({"tools": [function(parameters={"properties": {"a": {"$ref": "#/x"}}})]}, r"tools\[0\].*'#/x'"),
        ({"chat_template_kwargs": {"enable_thinking": "no"}}, "enable_thinking must be true or false"),
    ],
)
def test_a_wrong_request_is_refused_by_name(fields, complaint):
    with pytest.raises(InputError, match=complaint):
        prompt_from_wire({"messages": [USER]} | fields)


@pytest.mark.parametrize("arguments", ['{"level": NaN}', '{"level": [1e999]}'])
def test_arguments_that_could_not_be_sent_on_as_json_are_refused(arguments):
    call = {"function": {"name": "dim", "arguments": arguments}}
    with pytest.raises(InputError, match="NaN or an infinity"):
        message_from_wire({"role": "assistant", "tool_calls": [call]})


@pytest.mark.parametrize(
    "arguments", ['{"room": "ha', "[]", '"hall"', "{}{}", "{'a': 1}", '{"a": NaN}', '{"a": "\\ud83d"}']
)
def test_broken_arguments_are_text_in_a_history_and_refused_in_a_new_call(arguments):
    (call,) = prompt_from_wire({"messages": calling(arguments)}).messages[1].tool_calls
    assert call.arguments == {"unreadable_arguments": arguments}
    with pytest.raises(InputError, match=r"tool_calls\[0\].function.arguments "):
        message_from_wire(calling(arguments)[1])


@pytest.mark.parametrize("parameters", [{"const": "a"}, {"anyOf": [{"type": "string"}]}])
def test_parameters_that_allow_no_object_are_refused(parameters):
    with pytest.raises(InputError, match=r"tools\[0\].function.parameters: .* must describe an object"):
        tools_from_wire([{"function": {"name": "dim", "parameters": parameters}}])
