"""SmolLM2's control tokens and markup. Its call markers are ordinary text, several tokens long."""

from boltvoice.chat.dialect import Control
from boltvoice.chat.parsing.calls import read_json_calls
from boltvoice.chat.parsing.stream import Markup

TURN, TURN_END = Control("<|im_start|>"), Control("<|im_end|>")
STOPS = (TURN_END, Control("<|endoftext|>"))
CALLS, CALLS_END = "<tool_call>", "</tool_call>"

MARKUP = Markup(
    call_open=CALLS,
    call_close=CALLS_END,
    read_calls=read_json_calls,
    unmarked=lambda name: (f'[{{"name": "{name}", "arguments"', f'{{"name": "{name}", "arguments"'),
    stops=tuple(control.token for control in (*STOPS, TURN)),
)
