"""Tools and strategies that several test files share."""

from hypothesis import strategies as st

from boltvoice.chat.messages import Message, Prompt, ToolCall, ToolSpec


def spec(name, required=(), **properties):
    return ToolSpec(
        name, f"Use {name}.", {"type": "object", "properties": properties, "required": list(required)}
    )


TEXT, WHOLE = {"type": "string"}, {"type": "integer"}
DIM = spec("dim", ["level"], level=WHOLE, room=TEXT)
NOTE = spec("note", ["text"], text=TEXT)
RING = spec("ring_bell")
TOOLS = (DIM, NOTE, RING)

# The parser sees spellings, not ids, so a marker inside a string is the grammar's to prevent.
_text = st.text(max_size=12).filter(lambda text: "<|" not in text)
_scalars = (
    st.none() | st.booleans() | st.integers() | st.floats(allow_nan=False, allow_infinity=False) | _text
)
_values = st.recursive(_scalars, lambda inner: st.lists(inner) | st.dictionaries(_text, inner), max_leaves=8)
any_arguments = st.dictionaries(_text, _values, max_size=4)


def read(dialect, pieces, tools=TOOLS, **options):
    parser = dialect.parser(tools, **options)
    return [event for piece in pieces for event in parser.feed(piece)] + parser.finish()


def calls_in(events):
    return [event for event in events if isinstance(event, ToolCall)]


def answered(*calls, tools=TOOLS):
    """A prompt in which the assistant made these calls and has their results."""
    results = (Message("tool", "ok", tool_call_id=call.id) for call in calls)
    return Prompt((Message("user", "Go."), Message("assistant", tool_calls=calls), *results), tools)
