"""Damaged chat-completion bodies, from their bytes to the first request that llama.cpp would get."""

import json

import pydantic

from boltvoice.chat.wire import message_to_wire, prompt_from_wire
from boltvoice.engine.generation import Generation
from boltvoice.errors import InputError
from boltvoice.server.completions.request import ChatRequest, engine_request
from boltvoice.server.http.bodies import read_json
from boltvoice.server.http.refusals import Refusal
from tests.fuzzing import fuzz, mutated_json, mutated_text, pytestmark  # noqa: F401

PARAMETERS = {"type": "object", "properties": {"level": {"type": "integer"}}, "required": ["level"]}
CALL = {"id": "c", "type": "function", "function": {"name": "dim", "arguments": '{"level": 3}'}}
BODY = {
    "messages": [
        {"role": "system", "content": "Be brief."},
        {"role": "user", "content": [{"type": "text", "text": "Dim it."}]},
        {"role": "assistant", "content": None, "reasoning_content": "I should.", "tool_calls": [CALL]},
        {"role": "tool", "tool_call_id": "c", "content": "ok"},
    ],
    "tools": [{"type": "function", "function": {"name": "dim", "parameters": PARAMETERS}}],
    "tool_choice": {"type": "function", "function": {"name": "dim"}},
    "response_format": {"type": "json_schema", "json_schema": {"schema": PARAMETERS}},
    "chat_template_kwargs": {"enable_thinking": True},
    "stop": ["\n"],
    "max_tokens": 8,
    "seed": 1,
    "temperature": 0.5,
}
KEYS = (*ChatRequest.model_fields, "role", "content", "tool_calls", "properties", "enum", "minimum")
WORDS = ("user", "assistant", "tool", "auto", "none", "required", "json_object", '{"a": NaN}', '"\\ud83d"')
FRAGMENTS = ("\\ud83d", "\\u0000", "1e999", "NaN", "9" * 200, "null", *'{}[]:,"\\')


async def test_a_damaged_body_becomes_a_request_or_a_refusal(twin_engine):
    def make(rng):
        text = json.dumps(mutated_json(rng, BODY, KEYS, WORDS)).replace("Infinity", "1e999")
        return (mutated_text(rng, text, FRAGMENTS) if rng.random() < 0.2 else text).encode()

    def check(data):
        try:
            body = ChatRequest.model_validate(read_json(data))
        except (Refusal, pydantic.ValidationError) as error:
            raise InputError from error
        request = engine_request(
            body, prompt_from_wire({"messages": body.messages, "tools": body.tools}), None
        )
        generation = Generation(request, twin_engine.dialect, twin_engine.tokenizer, 8192, shortcuts=True)
        json.dumps(generation.next_leg(), allow_nan=False, ensure_ascii=False).encode()
        for message in request.prompt.messages:
            for call in message_to_wire(message).get("tool_calls", ()):
                read_json(call["function"]["arguments"].encode())

    fuzz(300, make, check)
