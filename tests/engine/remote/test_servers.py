import json
from dataclasses import replace

import pytest

from boltvoice import InputError, Message, ToolCall
from boltvoice.chat.dialects.bolt.render import SPOKEN
from boltvoice.chat.messages import Prompt, ToolSpec
from boltvoice.engine.protocol import Request
from boltvoice.engine.remote.address import KEY_VARIABLE, address_of
from boltvoice.engine.remote.connection import retry_after
from boltvoice.engine.remote.servers import Served, kind_named, request_body

PROMPT = Prompt(
    (Message("system", "Be brief."), Message("user", "Hi")),
    (ToolSpec("dim", "Dim a room.", {"type": "object"}),),
    conversational=True,
)
SWITCHES = {"chat_template_kwargs": {"enable_thinking": False, "conversational_mode": True}}


def body(kind, prompt=PROMPT, **options):
    return request_body(Request(prompt, **options), Served(kind_named(kind), "m", 8192))


@pytest.mark.parametrize(
    ("kind", "switches", "sentences"),
    [
        ("llama-server", SWITCHES, 0),
        ("vllm", SWITCHES, 0),
        ("nvidia", SWITCHES, 0),
        ("ollama", {"reasoning_effort": "none"}, 1),
        ("lm-studio", {"reasoning_effort": "none"}, 1),
        ("other", {"chat_template_kwargs": {"enable_thinking": False}}, 1),
        ("openai", {}, 1),
    ],
)
def test_thinking_is_switched_off_and_the_spoken_sentence_never_doubles(kind, switches, sentences):
    sent = body(kind)
    assert {key: sent[key] for key in ("chat_template_kwargs", "reasoning_effort") if key in sent} == switches
    assert json.dumps(sent).count(SPOKEN) == sentences


@pytest.mark.parametrize(
    ("kind", "budget", "reasoning"),
    [
        ("llama-server", "reasoning_budget_tokens", "reasoning_content"),
        ("vllm", "thinking_token_budget", "reasoning"),
    ],
)
def test_budget_and_earlier_thought_go_in_the_servers_own_fields(kind, budget, reasoning):
    called = Message("assistant", "", "Too bright.", (ToolCall("1", "dim", {}),))
    messages = (*PROMPT.messages, called, Message("tool", "ok", tool_call_id="1"))
    sent = body(kind, replace(PROMPT, messages=messages, thinking=True), thinking_budget=40)
    assert (sent[budget], sent["messages"][2][reasoning]) == (40, "Too bright.")


def test_without_tool_choice_forbidding_calls_withholds_the_tools():
    assert body("vllm", calls="none")["tool_choice"] == "none"
    assert not {"tools", "tool_choice"} & body("ollama", calls="none").keys()


def test_no_budget_left_turns_thinking_off_where_there_is_no_budget_field():
    thinking = replace(PROMPT, thinking=True)
    assert body("ollama", thinking, thinking_budget=9)["reasoning_effort"] != "none"
    assert body("ollama", thinking, thinking_budget=0)["reasoning_effort"] == "none"


@pytest.mark.parametrize(
    "written", ["localhost:1", "http://localhost:1/v1/", " localhost:1/v1/chat/completions"]
)
def test_url_is_read_as_people_write_it(written):
    assert str(address_of(written, None)) == "http://localhost:1/v1"


@pytest.mark.parametrize("written", ["", "ftp://localhost", "localhost:port", "http://me:secret@localhost"])
def test_bad_url_is_refused_and_not_quoted(written):
    with pytest.raises(InputError) as refusal:
        address_of(written, None)
    assert "secret" not in str(refusal.value)


@pytest.mark.parametrize(
    ("url", "key"),
    [
        ("https://integrate.api.nvidia.com/v1", "nvidia's"),
        ("https://integrate.api.nvidia.com.example/v1", "ours"),
        ("http://localhost:8000/v1", "ours"),
    ],
)
def test_each_key_is_chosen_only_for_its_own_host(monkeypatch, url, key):
    """No request is made."""
    monkeypatch.setenv("NVIDIA_API_KEY", "nvidia's")
    monkeypatch.setenv("OPENAI_API_KEY", "openai's")
    monkeypatch.setenv(KEY_VARIABLE, " ours\r\n")
    address = address_of(url, KEY_VARIABLE)
    assert address.key == key and key not in repr(address)


@pytest.mark.parametrize(
    ("header", "seconds"),
    [("7", 7), ("Thu, 01 Jan 1970 00:02:00 GMT", 20), ("-1", 0), ("", None), ("x", None)],
)
def test_retry_after_is_a_number_or_a_date(header, seconds):
    assert retry_after(header, now=100) == seconds
