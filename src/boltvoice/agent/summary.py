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
_ORDER = (
    "Write short notes on this conversation so far. Keep every fact that the user gave about themselves, "
    "such as names, numbers and dates, and what was agreed or done. Leave out small talk."
)


async def summarise(window: Window, visit: Visit, ticket: Ticket) -> bool:
    """Bring the visit's notes up to date if that is due, and return whether it was."""
    notes, history = visit.notes, visit.history
    messages = (*history.messages(), *visit.context())
    trim_nears = notes.window_start != history.first_turn and window.share(messages) > _FROM_SHARE
    if not (trim_nears or notes.missed):
        return False
    first_turn = history.first_turn if trim_nears else notes.window_start
    missed, next_turn = list(notes.missed), history.last_turn + 1
    while len(missed) > 1 and not window.fits([*messages, _order(notes.text, missed)]):
        del missed[len(missed) // 2 :]
    request = replace(
        window.request([*messages, _order(notes.text, missed)], thinking=window.always_thinks),
        max_tokens=min(_MOST_TOKENS, window.room // 8),
        thinking_budget=0,
        calls="none",
        only_tool=None,
        temperature=0,
        ticket=ticket,
    )
    async with contextlib.aclosing(window.engine.generate(request)) as outputs:
        text = "".join([output.text async for output in outputs if isinstance(output, Words)])
    notes.text, notes.next_turn = " ".join(valid_text(text).split()) or notes.text, next_turn
    notes.window_start = first_turn
    if missed:
        del notes.missed[: len(missed)]
        visit.retell()
    return True


def _order(earlier: str, missed: list[str]) -> Message:
    parts = [f"Your earlier notes, all of which must be kept: {earlier}"] if earlier else []
    parts += ["\n".join(["This was said earlier too:", *missed])] if missed else []
    return Message("user", "\n\n".join([*parts, _ORDER]))
