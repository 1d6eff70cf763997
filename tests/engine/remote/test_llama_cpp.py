"""Chat completions against the real llama.cpp, with `tiny` disguised as a model of an unknown format."""

import contextlib

import numpy as np
import psutil
import pytest

import boltvoice
from boltvoice import Agent, EngineError, Message, ToolCall
from boltvoice.chat.messages import Prompt, ToolSpec
from boltvoice.chat.output import Words
from boltvoice.engine.loading import reach_engine, start_engine
from boltvoice.engine.protocol import Request
from boltvoice.engine.remote.supervised import ChatRouteEngine
from boltvoice.models.catalog import resolve
from boltvoice.models.gguf.header import Strings, read_header
from boltvoice.models.gguf.writer import write_gguf

TEMPLATE = """
{%- if tools %}<|im_start|>system
Tools: {% for tool in tools %}{{ tool | tojson }}{% endfor %}<|im_end|>
{% endif %}
{%- for message in messages %}<|im_start|>{{ message.role }}
{{ message.content or "" }}
{%- for call in message.tool_calls or [] %}<tool_call>
{"name": "{{ call.function.name }}", "arguments": {{ call.function.arguments | tojson }}}
</tool_call>{% endfor %}<|im_end|>
{% endfor %}
{%- if add_generation_prompt %}<|im_start|>assistant
{% endif %}"""
ROOM = {"type": "object", "properties": {"room": {"enum": ["den"], "type": "string"}}, "required": ["room"]}


@pytest.fixture(scope="module")
async def engine(tmp_path_factory):
    source, path = resolve("tiny").path, tmp_path_factory.mktemp("foreign") / "foreign.gguf"
    header, data = read_header(source), np.memmap(source, np.uint8, "r")
    tokens = [token.replace("<repo_name>", "<other>") for token in header.metadata["tokenizer.ggml.tokens"]]
    changed = {"tokenizer.ggml.tokens": Strings.pack(tokens), "tokenizer.chat_template": TEMPLATE}
    write_gguf(
        path,
        {**header.metadata, **changed},
        header.tensors,
        lambda tensor: [data[header.offsets[tensor.name] :][: tensor.size]],
    )
    async with contextlib.aclosing(await start_engine(str(path), context=2048)) as started:
        yield started


@pytest.fixture
def url(engine, monkeypatch):
    monkeypatch.setenv("BOLTVOICE_REMOTE_API_KEY", engine.server.http.headers["Authorization"].split()[1])
    return str(engine.server.http.base_url)


def request(text, **options):
    return Request(Prompt((Message("user", text),)), temperature=0, **options)


async def test_file_with_no_dialect_answers_through_its_own_template(engine):
    events = [event async for event in engine.generate(request("The capital of France?", max_tokens=16))]
    reply = "".join(event.text for event in events if isinstance(event, Words))
    assert isinstance(engine, ChatRouteEngine) and "Paris" in reply and "<|" not in reply


async def test_server_is_recognised_and_holds_a_conversation(url):
    async with boltvoice.load(base_url=url, max_tokens=6) as model:
        assert (model.engine.served.kind.name, model.engine.context) == ("llama-server", 2048)
        conversation = model.conversation(Agent("Be brief."))
        await conversation.send("Hello")
        second = await conversation.send("Hello again")
    assert second.reply and second.usage.cached > second.usage.read > 0


async def test_streamed_call_arrives_whole_and_the_estimate_is_cautious(url):
    example = (
        Message("user", "Dim the den."),
        Message("assistant", tool_calls=(ToolCall("1", "dim", {"room": "den"}),)),
        Message("tool", "ok", tool_call_id="1"),
    )
    prompt = Prompt((*example, *example, example[0]), (ToolSpec("dim", "Dim.", ROOM),))
    asked = Request(prompt, max_tokens=40, calls="required", parallel=False, temperature=0)
    async with contextlib.aclosing(await reach_engine(None, url)) as remote:
        events = [event async for event in remote.generate(asked)]
    assert [(e.name, e.arguments) for e in events if isinstance(e, ToolCall)] == [("dim", {"room": "den"})]
    assert remote.count(asked.prompt) >= events[-1].usage.read + events[-1].usage.cached


async def test_structured_reply(url):
    async with boltvoice.load(base_url=url) as model:
        assert (await model.conversation(Agent("")).send("Is it?", as_type=bool)).value in (True, False)


async def test_wrong_key_is_named(url, monkeypatch):
    monkeypatch.setenv("BOLTVOICE_REMOTE_API_KEY", "wrong")
    with pytest.raises(EngineError, match="unauthorised"):
        async with boltvoice.load(base_url=url) as model:
            await model.conversation(Agent("")).send("Hello")


async def test_reply_goes_on_without_a_repeat_after_its_server_is_killed(engine, caplog):
    text = "One, two, three, four, five, six, seven, eight, nine, ten, eleven, twelve."
    server, reply = psutil.Process(engine.server.pid), ""
    async for event in engine.generate(request("Count.", grammar=f'root ::= "{text}"')):
        if isinstance(event, Words):
            if not reply:
                server.kill()
            reply += event.text
    assert reply == text and "Starting it again" in caplog.text
