"""Bolt's control tokens, and the notation and markup that are made of them."""

from boltvoice.chat.dialect import Control
from boltvoice.chat.notation import Notation
from boltvoice.chat.parsing.calls import BARE_KEY, DELIMITER, read_named_call
from boltvoice.chat.parsing.stream import Markup

BOS, EOS = Control("<bos>"), Control("<eos>")
TURN, TURN_END = Control("<|turn>"), Control("<turn|>")
TOOL, TOOL_END = Control("<|tool>"), Control("<tool|>")
CALL, CALL_END = Control("<|tool_call>"), Control("<tool_call|>")
RESULT, RESULT_END = Control("<|tool_response>"), Control("<tool_response|>")
CHANNEL, CHANNEL_END = Control("<|channel>"), Control("<channel|>")
THINK = Control("<|think|>")
QUOTE = Control(DELIMITER)

THOUGHT = (CHANNEL, "thought\n")
THOUGHT_END = ("\n", CHANNEL_END)
STOPS = (EOS, TURN_END, RESULT)

NOTATION = Notation(
    quote=QUOTE,
    # The published template leaves every key bare, even one that could then not be read back.
    key=lambda name: (name,) if BARE_KEY.fullmatch(name) else (QUOTE, name, QUOTE),
    after_key=":",
    comma=",",
    order=lambda names: sorted(names, key=str.lower),
)

MARKUP = Markup(
    call_open=CALL.token,
    call_close=CALL_END.token,
    read_calls=read_named_call,
    unmarked=lambda name: (f"call:{name}{{", f"call:{name}(", f"call: {name}{{"),
    stops=tuple(stop.token for stop in STOPS),
    never_spoken=tuple(control.token for control in (BOS, TURN, TOOL, TOOL_END, RESULT_END, THINK)),
    thought_opens=(CHANNEL.token, f"{CHANNEL.token}thought"),
    thought_close=CHANNEL_END.token,
    delimiter=DELIMITER,
)
