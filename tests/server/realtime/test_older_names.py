"""No setting that changes the meaning of the bytes is ignored, and no history is refused for good."""

import base64

import pytest

from boltvoice.server.realtime.formats import Format
from tests.server.clients import chat, said
from tests.server.realtime.caller import TEXT


@pytest.mark.parametrize(("name", "kind"), [("g711_ulaw", "audio/pcmu"), ("g711_alaw", "audio/pcma")])
async def test_the_beta_protocols_formats_are_honoured(connect, spoken, name, kind):
    caller = await connect()
    session = await caller.update(input_audio_format=name, output_audio_format=name, turn_detection=None)
    assert session["audio"]["input"]["format"] == session["audio"]["output"]["format"] == {"type": kind}
    sound = Format(type=kind).encode(spoken("What time do you open?"))
    assert len(base64.b64decode(sound)) > 4000
    await caller.send("input_audio_buffer.append", audio=sound)
    await caller.send("input_audio_buffer.commit")
    heard = await caller.next("conversation.item.input_audio_transcription.completed")
    assert "time" in heard["transcript"]


async def test_audio_settings_that_cannot_be_honoured_are_refused(connect):
    caller = await connect()
    for session in (
        {"input_audio_format": "opus"},
        {"output_audio_format": "mp3"},
        {"input_audio_sampling_rate": 16_000},
        {"audio": {"input": {"format": {"type": "audio/pcm", "channels": 2}}}},
        {"audio": {"input": {"format": {"type": "audio/pcm", "sample_rate": 16_000}}}},
    ):
        await caller.send("session.update", session=session)
        assert (await caller.error())["type"] == "invalid_request_error"
    for response in ({"output_audio_format": "g711_ulaw"}, {"audio": {"output": {"format": "g711_ulaw"}}}):
        await caller.send("response.create", response=response)
        assert "session.update" in (await caller.error())["message"]
    assert (await caller.update(modalities=["text"]))["output_modalities"] == ["text"]


async def test_a_past_call_with_broken_arguments_is_shown_as_text(connect, serve, scripted):
    broken, server = {"name": "dim", "arguments": '{"room": "ha'}, await serve()
    caller = await connect(server=server, **TEXT)
    await caller.add({"type": "function_call", "call_id": "c", **broken})
    assert (await caller.ask("Well?"))["status"] == "completed"
    calling = {"role": "assistant", "tool_calls": [{"id": "c", "function": broken}]}
    messages = [said("Dim it."), calling, said("Bad JSON.", "tool") | {"tool_call_id": "c"}, said("Well?")]
    for model in ("nemotron-bolt", "shop"):
        reply = await server.http.post("/v1/chat/completions", json=chat(model=model, messages=messages))
        assert reply.json()["choices"][0]["message"]["content"] == "Fine."

    calls = [
        call for one in scripted.requests for message in one.prompt.messages for call in message.tool_calls
    ]
    assert [call.arguments for call in calls] == [{"unreadable_arguments": '{"room": "ha'}] * 3
