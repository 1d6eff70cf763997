"""Summarising a long conversation in its pauses, so that trimming it loses no facts.

The request continues the prompt that is in the KV cache, so it prefills only its own few lines. It is made
well before a trim, because any turn cancels it. The model sees the summary only after that trim, when the
history has to be prefilled again in any case.
"""

import contextlib
from dataclasses import replace

from boltvoice.agent.values import valid_text
from boltvoice.agent.visit import Visit
from boltvoice.agent.window import Window
from boltvoice.chat.messages import Message
from boltvoice.chat.output import Words
from boltvoice.engine.protocol import Ticket

_FROM_SHARE = 0.55
"""Of the room for history. A trim comes at 0.8, and drops the first 0.4."""
_MOST_TOKENS = 200
_NOTES_SHARE = 0.15
_BYTES_A_TOKEN = 4
# Asked for a summary or for notes, a small model narrates the small talk, or only agrees.
_ORDER = "What facts have I told you so far? List them all, with every name, number and date."


async def summarise(window: Window, visit: Visit, ticket: Ticket) -> bool:
    """Bring the visit's notes up to date if that is due, and return whether it was."""
    notes, history = visit.notes, visit.history
    messages = (*history.messages(), *visit.context())
    trim_nears = notes.window_start != history.first_turn and window.share(messages) > _FROM_SHARE
    if not (trim_nears or notes.missed):
        return False
    first_turn = history.first_turn if trim_nears else notes.window_start
    missed, next_turn = list(notes.missed), history.last_turn + 1
    while len(missed) > 1 and not window.fits([*messages, _order(missed)]):
        del missed[len(missed) // 2 :]
    request = replace(
        window.request([*messages, _order(missed)], thinking=window.always_thinks),
        max_tokens=min(_MOST_TOKENS, window.room // 8),
        thinking_budget=0,
        calls="none",
        only_tool=None,
        temperature=0,
        ticket=ticket,
    )
    async with contextlib.aclosing(window.engine.generate(request)) as outputs:
        text = "".join([output.text async for output in outputs if isinstance(output, Words)])
    notes.add(valid_text(text), int(window.room * _NOTES_SHARE * _BYTES_A_TOKEN))
    notes.next_turn, notes.window_start = next_turn, first_turn
    if missed:
        del notes.missed[: len(missed)]
        visit.retell()
    return True


def _order(missed: list[str]) -> Message:
    return Message(
        "user", "\n".join(["This was said earlier too:", *missed, "", _ORDER]) if missed else _ORDER
    )
