"""How each parser's time and memory grow at ten times the usual input: `python benchmarks/parsers.py [WORD]`.

A ratio of 10 is linear. Time is the processor's, the least of several runs; memory is tracemalloc's peak.
"""

import base64
import gc
import io
import json
import struct
import sys
import tempfile
import time
import tracemalloc
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from boltvoice.chat.dialect import Constraint
from boltvoice.chat.dialects import BOLT, SMOLLM
from boltvoice.chat.messages import Prompt, ToolSpec
from boltvoice.chat.wire import prompt_from_wire
from boltvoice.evals.scenarios import read_scenarios
from boltvoice.models.gguf.header import Strings, read_header
from boltvoice.server.completions.request import ChatRequest
from boltvoice.server.http.bodies import read_json
from boltvoice.server.realtime import client_events
from boltvoice.server.realtime.formats import Format
from boltvoice.speech.text.chunker import Chunker

RUNS = 3
REPLY = 2000  # Characters: about the 512 tokens that a reply may take.
SPOKEN_REPLY = 900  # A minute of speech.
PROSE = "The screen is $89.50, and we can fit it on May 3 at 2:30 pm. "
NOTE = ToolSpec("note", "", {"properties": {"text": {"type": "string"}}, "required": ["text"]})
BOLT_CALL = '<|tool_call>call:note{text:<|"|>milk<|"|>}<tool_call|>'
JSON_CALL = '{"name": "note", "arguments": {"text": "milk"}}'


@dataclass(frozen=True)
class Case:
    parser: str
    input: str
    make: Callable[[int], object]
    """The input, at this many times its usual size."""
    run: Callable[[object], object]


def repeated(unit, before="", after="", size=REPLY):
    return lambda scale: before + unit * (size // len(unit) * scale) + after


def stream(reader, pieces):
    for piece in pieces:
        reader.feed(piece)
    reader.finish()


def streamed(parser, new_reader, inputs):
    for name, make in inputs.items():
        yield Case(parser, f"{name}, whole", make, lambda text: stream(new_reader(), [text]))
        yield Case(parser, f"{name}, by character", make, lambda text: stream(new_reader(), text))


def model_output():
    bolt = {
        "prose": repeated(PROSE),
        "a thought of spaces": repeated(" ", "<|channel>thought\na", "b<channel|>"),
        "many calls": repeated(BOLT_CALL),
        "calls with no markers": repeated('note{text:"a"} '),
        "one long string": repeated("word ", '<|tool_call>call:note{text:<|"|>', '<|"|>}<tool_call|>'),
        "stray quotes": repeated("' ", "<|tool_call>call:note{text:'"),
        "unfinished markers": repeated("<|tool_ca"),
        "open brackets": repeated("[", "<|tool_call>call:note{text:"),
    }
    smollm = {
        "prose": repeated(PROSE),
        "many calls": repeated(f"{JSON_CALL}, ", "<tool_call>[", f"{JSON_CALL}]</tool_call>"),
        "calls with no markers": repeated(f"{JSON_CALL} "),
        "escapes": repeated("\\u00e9", '<tool_call>[{"name": "note", "arguments": {"text": "', '"}}]'),
    }
    yield from streamed("Bolt's output", partial(BOLT.parser, [NOTE]), bolt)
    yield from streamed("SmolLM2's output", partial(SMOLLM.parser, [NOTE]), smollm)


def shortcuts():
    """What the engine asks after every token, of all the output so far."""

    def outputs(opening, scale):
        text = repeated(PROSE, opening)(scale)
        return [text[:end] for end in range(0, len(text), 4)]

    def ask(dialect, outputs):
        for output in outputs:
            dialect.shortcut(output, Constraint((NOTE,)), len)

    openings = {BOLT: BOLT_CALL.partition("milk")[0], SMOLLM: f"<tool_call>[{JSON_CALL.partition('milk')[0]}"}
    for dialect, opening in openings.items():
        for name, start in {"prose": "", "one long string": opening}.items():
            yield Case("Shortcuts", f"{dialect.name}, {name}", partial(outputs, start), partial(ask, dialect))


def speakable_text():
    units = {"prose": PROSE, "no punctuation": "word ", "one word": "a", "digits": "1,", "stars": "*a "}
    units |= {"open tags": "<a ", "stops": "a.", "an open code block": "``` code"}
    inputs = {name: repeated(unit, size=SPOKEN_REPLY) for name, unit in units.items()}
    yield from streamed("Speakable text", Chunker, inputs)


def gguf(keys=0, strings=0, tensors=0):
    def text(string):
        return bytes(Strings.pack([string]).packed)

    parts = [b"GGUF", struct.pack("<IQQ", 3, tensors, keys + 1), text("tokens")]
    parts += [struct.pack("<IIQ", 9, 8, strings), Strings.pack(map(str, range(strings))).packed]
    parts += [text(f"key.{at}") + struct.pack("<II", 4, at) for at in range(keys)]
    parts += [text(f"blk.{at}.weight") + struct.pack("<IQIQ", 1, 8, 0, 0) for at in range(tensors)]
    return b"".join([*parts, bytes(64)])


def headers():
    for name, usual in {"strings": 50_000, "tensors": 720, "keys": 50}.items():
        make = partial(lambda name, usual, scale: gguf(**{name: usual * scale}), name, usual)
        yield Case("GGUF header", name, make, lambda data: read_header(io.BytesIO(data)))


def realtime_events():
    def audio(scale):
        return {
            "type": "input_audio_buffer.append",
            "audio": base64.b64encode(bytes(48_000 * scale)).decode(),
        }

    def parts(scale):
        content = [{"type": "input_text", "text": PROSE}] * 30 * scale
        item = {"type": "message", "role": "user", "content": content}
        return {"type": "conversation.item.create", "item": item}

    def read(event):
        frame = client_events.read_frame(client_events.read_object(event))
        return isinstance(frame, client_events.AppendAudio) and Format().decode(frame.audio)

    yield Case("Realtime event", "audio", lambda scale: json.dumps(audio(scale)), read)
    yield Case("Realtime event", "parts", lambda scale: json.dumps(parts(scale)), read)


def bodies():
    def turns(scale):
        return [{"role": role, "content": PROSE} for role in ("user", "assistant")] * 50 * scale

    def calls(scale):
        made = [{"id": str(at), "function": {"name": "note", "arguments": "{}"}} for at in range(100 * scale)]
        results = [{"role": "tool", "tool_call_id": call["id"], "content": "ok"} for call in reversed(made)]
        return [{"role": "assistant", "tool_calls": made}, *results]

    def read(data):
        return BOLT.render(prompt_from_wire({"messages": ChatRequest(**read_json(data)).messages}))

    yield Case("Chat body", "turns", lambda scale: json.dumps({"messages": turns(scale)}).encode(), read)
    yield Case("Chat body", "calls", lambda scale: json.dumps({"messages": calls(scale)}).encode(), read)


def schemas():
    def names(scale):
        return [f"name_{at}" for at in range(200 * scale)]

    def required(scale):
        return {"properties": {name: {"type": "string"} for name in names(scale)}, "required": names(scale)}

    def chain(scale):
        links = {str(at): {"items": {"$ref": f"#/$defs/{at + 1}"}} for at in range(200 * scale)}
        return {"$defs": links | {str(200 * scale): {}}, "properties": {"a": {"$ref": "#/$defs/0"}}}

    def compile_tool(schema):
        tools = (ToolSpec("order", "", schema),)
        return [
            (each.render(Prompt((), tools)), each.grammar(Constraint(tools), len)) for each in (BOLT, SMOLLM)
        ]

    inputs = {
        "required properties": required,
        "a chain of references": chain,
        "one enum": lambda scale: {"properties": {"a": {"enum": names(scale)}}},
        "two enums": lambda scale: {"properties": {"a": {"allOf": [{"enum": names(scale)}] * 2}}},
        "alternatives": lambda scale: {"properties": {"a": {"anyOf": [{"const": n} for n in names(scale)]}}},
    }
    yield from (Case("Schema to grammar", name, make, compile_tool) for name, make in inputs.items())


def scenario_files():
    def turn(at):
        expect = "{call: {sell: {item: ale}}, says: 2 | ale}"
        return f"      - user: An ale, number {at}.\n        expect: {expect}\n"

    def scenario(name, turns):
        return f"  - name: visit {name}\n    turns:\n" + "".join(map(turn, range(turns)))

    def read(text):
        with tempfile.TemporaryDirectory() as folder:
            (path := Path(folder) / "inn.yaml").write_text(
                f"version: 1\nagent: npc\nscenarios:\n{text}", encoding="utf-8"
            )
            return read_scenarios(path)

    inputs = {
        "scenarios": lambda scale: "".join(scenario(at, 3) for at in range(10 * scale)),
        "turns": lambda scale: scenario(0, 30 * scale),
        "one long line": repeated(
            PROSE, "  - name: a\n    turns:\n      - expect: {says: a}\n        user: "
        ),
    }
    yield from (Case("Scenario file", name, make, read) for name, make in inputs.items())


def seconds(case, given):
    started = time.process_time()
    case.run(given)
    return time.process_time() - started


def peak(case, given):
    gc.collect()
    tracemalloc.start()
    case.run(given)
    most = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    return most


def main(word=""):
    print(f"{'':<60}{'ms':>8}{'at 10x':>8}{'ratio':>7}{'kB':>8}{'at 10x':>8}{'ratio':>7}")
    gc.freeze()  # Otherwise a collection during the larger run walks every imported module.
    for group in (
        model_output,
        shortcuts,
        speakable_text,
        headers,
        realtime_events,
        bodies,
        schemas,
        scenario_files,
    ):
        for case in group():
            if word.lower() in (name := f"{case.parser}: {case.input}").lower():
                inputs = case.make(1), case.make(10)
                runs = [[seconds(case, given) for given in inputs] for _ in range(RUNS)]
                time_1, time_10 = map(min, zip(*runs, strict=True))
                memory_1, memory_10 = (peak(case, given) for given in inputs)
                print(
                    f"{name:<60}{time_1 * 1e3:>8.2f}{time_10 * 1e3:>8.1f}{time_10 / time_1:>7.1f}"
                    f"{memory_1 / 1e3:>8.0f}{memory_10 / 1e3:>8.0f}{memory_10 / memory_1:>7.1f}",
                    flush=True,
                )


if __name__ == "__main__":
    main(*sys.argv[1:])
