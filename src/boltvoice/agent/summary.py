"""Summarising a long conversation in its pauses, so that trimming it loses no facts.

The request continues the prompt that is in the KV cache, so it prefills only the lines that it quotes. It is
made well before a trim, because any turn cancels it. The model sees the summary only after that trim, when
the history has to be prefilled again in any case.
"""

import contextlib
from dataclasses import replace

from boltvoice.agent.notes import lines_of
from boltvoice.agent.visit import Visit
from boltvoice.agent.window import Window
from boltvoice.chat.messages import Message
from boltvoice.chat.output import Finished, Words
from boltvoice.engine.protocol import Ticket

_FROM_SHARE = 0.55
"""Of the room for history. A trim comes at 0.8, and drops the first 0.4."""
_MOST_TOKENS = 200
_NOTES_SHARE = 0.15
_BYTES_A_TOKEN = 4
# Asked about the conversation as a whole, a small model narrates the small talk, or only agrees.
_ORDER = (
    "Copy out each of those lines that has a name, a number, a date, a wish or another fact worth "
    "remembering. Leave out the small talk."
)


async def summarise(window: Window, visit: Visit, ticket: Ticket) -> bool:
    """Bring the visit's notes up to date if that is due, and return whether it was."""
    notes, history = visit.notes, visit.history
    messages = (*history.messages(), *visit.context())
    trim_nears = notes.window_start != history.first_turn and window.share(messages) > _FROM_SHARE
    if not (trim_nears or notes.missed):
        return False
    first_turn = history.first_turn if trim_nears else notes.window_start
    missed, next_turn = len(notes.missed), history.last_turn + 1
    lines = [*notes.missed, *lines_of(history.messages(first_turn=notes.next_turn))]
    while len(lines) > 1 and not window.fits([*messages, _order(lines)]):
        # The rest is left for the next pause.
        lines, next_turn = lines[: len(lines) // 2], notes.next_turn
    request = replace(
        window.request([*messages, _order(lines)], thinking=window.always_thinks),
        max_tokens=min(_MOST_TOKENS, window.room // 8),
        thinking_budget=0,
        calls="none",
        only_tool=None,
        temperature=0,
        ticket=ticket,
    )
    async with contextlib.aclosing(window.engine.generate(request)) as outputs:
        *written, finished = [output async for output in outputs]
    text = "".join(output.text for output in written if isinstance(output, Words))
    if isinstance(finished, Finished) and finished.reason == "length":
        text = text.rpartition("\n")[0] or text
    notes.add(text, int(window.room * _NOTES_SHARE * _BYTES_A_TOKEN))
    notes.next_turn, notes.window_start = next_turn, first_turn
    if missed:
        del notes.missed[: min(missed, len(lines))]
        visit.retell()
    return True


def _order(lines: list[str]) -> Message:
    return Message("user", "\n".join(["Here are things that I have said:", *lines, "", _ORDER]))
