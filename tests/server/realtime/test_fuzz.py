"""Good and damaged Realtime events in any order, over a real socket."""

import json
import random

from tests.fuzzing import EFFORT, mutated_json, pytestmark  # noqa: F401
from tests.scripted import call
from tests.server.realtime.caller import TEXT, WEATHER

IDS = ("a", "b", "c", "root")
WORDS = (*IDS, "user", "assistant", "system", "text", "output_audio", "audio/pcmu", "none", "required", "inf")
KEYS = ("id", "event_id", "previous_item_id", "transcript", "audio", "metadata", "tools", "properties")


def events(rng):
    """One of each kind, about the same few items."""
    one, other = rng.choices(IDS, k=2)
    part = {"type": rng.choice(["input_text", "output_audio"]), "text": "Hello.", "transcript": "Hello."}
    items = [
        {"type": "message", "role": rng.choice(["user", "assistant", "system"]), "content": [part]},
        {"type": "function_call", "call_id": other, "name": "get_weather", "arguments": '{"city": "Oslo"}'},
        {"type": "function_call_output", "call_id": other, "output": "Rain."},
    ]
    audio = {"input": {"format": {"type": "audio/pcm"}, "turn_detection": rng.choice([None, {}])}}
    session = {"instructions": "Be brief.", "tools": [WEATHER], "audio": audio, "include": [], **TEXT}
    create = {"type": "conversation.item.create", "previous_item_id": rng.choice([None, None, *IDS])}
    return [
        *(create | {"item": item | {"id": one}} for item in items * 2),
        {"type": "session.update", "session": session},
        {"type": "input_audio_buffer.append", "audio": "AAAAAAAA"},
        {"type": "input_audio_buffer.commit"},
        {"type": "input_audio_buffer.clear"},
        {"type": "conversation.item.truncate", "item_id": one, "audio_end_ms": 5},
        {"type": "conversation.item.delete", "item_id": one},
        {"type": "conversation.item.retrieve", "item_id": one},
        {"type": "response.create", "response": {"tool_choice": "auto", "metadata": {"a": "b"}, **TEXT}},
        {"type": "response.cancel"},
        {"type": "boltvoice.approve", "call_id": one, "approved": True},
        {"type": "boltvoice.reset"},
    ]


async def heard_until(caller, wanted):
    """Read up to the event that `wanted` accepts. None on the way may be a fault of the server's."""

    def refuse(constant):
        raise AssertionError(f"{constant} is not JSON")

    while True:
        frame = await caller.connection.recv_bytes()
        assert b'"server_error"' not in frame, frame
        if wanted(event := json.loads(frame, parse_constant=refuse)):
            return event


async def test_no_run_of_events_breaks_a_session(serve, connect, scripted, recogniser, spoken):
    server = await serve()
    for seed in range(4 * EFFORT):
        rng, caller = random.Random(seed), await connect(server=server, tools=[WEATHER], **TEXT)
        scripted.otherwise = lambda _, rng=rng: rng.choice(["Fine.", call("get_weather", city="Oslo")])
        for _ in range(60):
            event = rng.choice(events(rng))
            event = mutated_json(rng, event, KEYS, WORDS) if rng.random() < 0.4 else event
            print(seed, frame := json.dumps(event).replace("Infinity", "1e999"))
            await caller.connection.send_raw(frame)
            await caller.send("no.such.event", event_id="handled")
            await heard_until(caller, lambda event: event.get("error", {}).get("event_id") == "handled")

        await caller.send("boltvoice.reset")
        await caller.send("response.create", response={"metadata": {"last": "yes"}, **TEXT})
        done = await heard_until(
            caller, lambda event: event["type"] == "response.done" and "last" in str(event["response"])
        )
        assert done["response"]["status"] == "completed"
        await caller.connection.close()
