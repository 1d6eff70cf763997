"""Real llama.cpp, sampling at random under each grammar: whatever comes out must be valid."""

import json
from dataclasses import replace
from typing import Annotated, Literal

import jsonschema
import pydantic
import pytest

from boltvoice.chat.dialect import Constraint, Control, spell
from boltvoice.chat.dialects import BOLT, SMOLLM
from boltvoice.chat.messages import Message, Prompt, ToolSpec
from boltvoice.chat.output import MalformedCall
from boltvoice.chat.wire import parsed_to_wire
from boltvoice.engine.generation import Generation
from boltvoice.engine.local import LocalEngine
from boltvoice.engine.options import ServerOptions
from boltvoice.engine.process import ServerProcess
from boltvoice.engine.protocol import Request
from boltvoice.models.catalog import resolve
from boltvoice.models.tokenizer import Tokenizer
from boltvoice.models.twin import write_twin
from tests.chat.samples import DIM, NOTE, RING, TOOLS, answered, calls_in, read, spec

Short = Annotated[str, pydantic.Field(min_length=1, max_length=3)]


class Chain(pydantic.BaseModel):
    size: Annotated[int, pydantic.Field(ge=-12, le=130)]
    next: "Chain | None" = None


class Order(pydantic.BaseModel):
    """Its keys are in neither alphabetical nor ASCII order."""

    speed: Literal["slow", 'fa"st', "très vite", 3]
    Code: Short
    share: Annotated[float, pydantic.Field(gt=0, lt=0.75)] | None = None
    flags: Annotated[list[bool], pydantic.Field(min_length=1, max_length=2)]
    pair: tuple[bool, Short] | None = None
    chain: Chain | None = None


ORDER = ToolSpec("order", "Order.", Order.model_json_schema())
ORDERS = spec(
    "order_all", **{"odd: key": {"const": {"b": 1, "A": None}}, "when": {"type": "string", "format": "date"}}
)
FUZZED = (ORDER, ORDERS, RING)
GO = Prompt((Message("user", "Go."),))


@pytest.fixture(scope="module", params=["twin", "tiny"])
async def engine(request, tmp_path_factory):
    """The twin has a small made-up vocabulary, since a random model spends long in Gemma's large one."""
    folder = tmp_path_factory.mktemp("engine")
    if request.param == "twin":
        write_twin(path := folder / "twin.gguf", small=True)
    else:
        path = resolve("tiny").path if request.param == "tiny" else request.getfixturevalue("small_twin")
    server = ServerProcess(ServerOptions(path, context=2048, threads=1), folder)
    await server.start()
    dialect = SMOLLM if request.param == "tiny" else BOLT
    engine = LocalEngine(path.name, server, dialect, Tokenizer.from_gguf(path), sliding=dialect is BOLT)
    yield engine
    await engine.aclose()


async def sample(engine, grammar, seed, *, urge=(), most=400):
    """What the model writes at a high temperature when it is urged toward some tokens."""
    tokenizer = engine.tokenizer
    bias = [[token, 100] for token in tokenizer.encode(urge)]
    body = {
        "prompt": tokenizer.encode(engine.dialect.render(GO).segments),
        "grammar": grammar.text,
        "seed": seed,
    }
    body |= {"temperature": 5, "top_k": 40, "min_p": 0, "logit_bias": bias, "n_predict": most}
    response = await engine.server.http.post("/completion", json=body)
    text = response.raise_for_status().json()["content"]
    for stop in engine.dialect.stop_tokens:
        text = text.removesuffix(stop.token)
    return text


def valid_calls(dialect, output, tools):
    events = read(dialect, [output], tools)
    calls = calls_in(events)
    assert calls and calls == events, output
    for call in calls:
        assert not call.repaired
        jsonschema.validate(call.arguments, next(tool.parameters for tool in tools if tool.name == call.name))
    return calls


def seeds(engine, count):
    """Half as many for `tiny`: a grammar costs many times more in its real vocabulary than in the twin's."""
    return range(count if engine.dialect is BOLT else count // 2)


def key_order(text):
    return [
        word for word in text.translate(str.maketrans('"{,:', "    ")).split() if word in Order.model_fields
    ]


async def test_a_required_call_is_valid_and_in_rendered_order(engine):
    for seed in seeds(engine, 4):
        dialect, tools = engine.dialect, FUZZED if seed % 2 else (ORDER,)
        grammar = dialect.grammar(Constraint(tools, "required", parallel=False), engine.tokenizer.token_id)
        output = await sample(engine, grammar, seed)
        (call,) = valid_calls(dialect, output, tools)
        assert key_order(spell(dialect.render(answered(call, tools=())).segments)) == key_order(output)


async def test_a_lazy_grammar_sleeps_through_words_and_wakes_for_a_call(engine):
    request = Request(replace(GO, tools=(RING,)), parallel=False)
    options = Generation(request, engine.dialect, engine.tokenizer, 2048, shortcuts=False).next_leg()

    async def complete(prompt, urge):
        bias = [[token, 100] for token in engine.tokenizer.encode(urge)]
        body = options | {
            "prompt": engine.tokenizer.encode(prompt),
            "logit_bias": bias,
            "n_predict": 60,
            "seed": 0,
        }
        return (await engine.server.http.post("/completion", json=body)).json()["content"]

    assert await complete(["Go."], ["x"]) == "x" * 60
    if engine.dialect is BOLT:
        output = await complete(["Go."], [Control("<|tool_call>")])
    else:  # An opener of several tokens cannot be urged, but the model repeats one that it keeps seeing.
        output = await complete(["<tool_call>no</tool_call>\n" * 6], [])
    assert [call.name for call in valid_calls(engine.dialect, output, (RING,))] == ["ring_bell"]


async def test_parallel_calls_are_valid(engine):
    grammar = engine.dialect.grammar(Constraint((RING,), "required"), engine.tokenizer.token_id)
    another = Control("<|tool_call>") if engine.dialect is BOLT else ","
    output = await sample(engine, grammar, 0, urge=[another], most=80)
    assert output.count("ring_bell") > 1


async def test_a_json_reply_fits_its_schema(engine):
    grammar = engine.dialect.grammar(Constraint(schema=Order.model_json_schema()), engine.tokenizer.token_id)
    for seed in seeds(engine, 2):
        reply = parsed_to_wire(read(engine.dialect, [await sample(engine, grammar, seed)]))["content"]
        assert Order.model_validate(json.loads(reply))


async def test_no_call_gets_through_none(engine):
    dialect, tools = engine.dialect, (spec("a"),)
    grammar = dialect.grammar(Constraint(tools, "none"), engine.tokenizer.token_id)
    anything = replace(grammar, text="root ::= .*")
    urge = [Control("<|tool_call>")] if dialect is BOLT else []

    async def attempts(grammar):
        outputs = [await sample(engine, grammar, 0, urge=urge, most=4)]
        letters = [*"a{}"] if dialect is BOLT else [*"a()"]
        tokens = [token for letter in letters for token in engine.tokenizer.encode([letter])]
        body = {"prompt": tokens, "grammar": grammar.text, "logit_bias": [[token, 100] for token in tokens]}
        response = await engine.server.http.post(
            "/completion", json=body | {"n_predict": 60, "temperature": 9, "seed": 1}
        )
        return [*outputs, response.json()["content"]]

    def tried(outputs):
        return any(marker in output for output in outputs for marker in ("<|tool_call>", "a{", "a("))

    assert tried(await attempts(anything))
    held = await attempts(grammar)
    assert not tried(held)
    assert not any(isinstance(event, MalformedCall) for event in read(dialect, held, tools))


@pytest.mark.parametrize("engine", ["twin with Gemma's vocabulary"], indirect=True)
@pytest.mark.parametrize("in_thought", [False, True])
async def test_a_thought_may_come_before_a_required_call(engine, in_thought):
    constraint = Constraint((RING,), "required", parallel=False)
    grammar = BOLT.grammar(constraint, engine.tokenizer.token_id, may_think=True, in_thought=in_thought)
    output = await sample(engine, grammar, 0, urge=[Control("<|channel>"), Control("<channel|>")])
    opening = "" if in_thought else "<|channel>thought"
    assert "".join(output.split()) == f"{opening}<channel|><|tool_call>call:ring_bell{{}}<tool_call|>"


async def test_shortcuts_lead_to_a_valid_call(engine):
    request = Request(replace(GO, tools=FUZZED), calls="required", parallel=False, keep_prefix=False)
    schemas = {tool.name: tool.parameters for tool in FUZZED}
    for seed in seeds(engine, 2):
        wild = replace(request, temperature=5, top_k=40, seed=seed, max_tokens=400)
        (call,) = calls_in([event async for event in engine.generate(wild)])
        assert not call.repaired
        jsonschema.validate(call.arguments, schemas[call.name])


DIMMER = spec("dimmer", ["room"], room={"type": "string"})
OPENED = '<tool_call>[{"name": "'
CALLED = OPENED + 'note", "arguments": {"text": "}}]"}}'


@pytest.mark.parametrize(
    ("dialect", "output", "tools", "forced"),
    [
        (BOLT, "We have two", TOOLS, None),
        (BOLT, "Sure.<|tool_call>", TOOLS, "call:"),
        (BOLT, "<|tool_call>", (NOTE,), 'call:note{text:<|"|>'),
        (BOLT, "<|tool_call>call:", TOOLS, None),
        (BOLT, "<|tool_call>call:dim", TOOLS, "{level"),
        (BOLT, "<|tool_call>call:dim", (DIM, DIMMER), None),
        (BOLT, "<|tool_call>call:dimmer", (DIM, DIMMER), '{room:<|"|>'),
        (BOLT, "<|tool_call>call:ring", TOOLS, "_bell{}<tool_call|>"),
        (BOLT, '<|tool_call>call:note{text:<|"|>', TOOLS, None),
        (SMOLLM, "We have two", TOOLS, None),
        (SMOLLM, "<tool_", TOOLS, 'call>[{"name": "'),
        (SMOLLM, OPENED + "note", TOOLS, '", "arguments": {"text": "'),
        (SMOLLM, OPENED + "dim", TOOLS, '", "arguments": {"level":'),
        (SMOLLM, CALLED[:-3], TOOLS, None),
        (SMOLLM, CALLED, TOOLS, None),
        (SMOLLM, CALLED + ",", TOOLS, ' {"name": "'),
        (SMOLLM, CALLED + "]</", TOOLS, "tool_call>"),
    ],
)
def test_a_shortcut_is_what_the_grammar_forces(dialect, output, tools, forced):
    shortcut = dialect.shortcut(output, Constraint(tools), len)
    assert (shortcut and spell(shortcut.forced)) == forced
    assert dialect.shortcut("Some {words}. " * 100 + output, Constraint(tools), len) == shortcut


def test_a_single_call_is_closed_without_the_model():
    shortcut = SMOLLM.shortcut(CALLED, Constraint(TOOLS, parallel=False), len)
    assert (spell(shortcut.forced), shortcut.grammar) == ("]</tool_call>", None)
