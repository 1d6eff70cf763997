"""The outputs that a client supplies for the calls that a response has yielded to it."""

import asyncio

from boltvoice.agent.conventions import cut, update_message
from boltvoice.agent.events import ToolResult
from boltvoice.agent.history import Item
from boltvoice.agent.tools.runner import ToolRun
from boltvoice.agent.visit import Visit
from boltvoice.chat.messages import Message
from boltvoice.settings import limits


def awaiting_result(visit: Visit, call_id: str) -> ToolRun | None:
    runs = (run for run in visit.tools.unfinished if run.tool.run_by_application and not run.held)
    return next((run for run in runs if run.call.id == call_id and not run.supplied.done()), None)


async def supply(visit: Visit, call_id: str, output: str, *, writing: bool, speaking: bool) -> None:
    """Give a call its output, while a response is or is not being written, and someone is or is not speaking.

    Once the conversation has moved on, the result stays "pending" and the output is a tool update.
    If it comes while someone is speaking, the agent announces it at the next pause, unasked.
    """
    most, history = limits().tool_result_bytes, visit.history
    item = history.find_call(call_id) or Item(Message("tool"))
    if (run := awaiting_result(visit, call_id)) is None:
        history.rewrite(item, cut(output, most))
        return
    moved_on = any(not (later.call or later.empty) for later in history.following(item))
    in_place = item.turn >= history.first_turn and not (moved_on or writing)

    def take(outcome: ToolResult) -> None:
        visit.supplied.append(outcome)
        if in_place:
            history.rewrite(item, cut(output, most))
        else:
            history.add(Item(update_message(run.update, most)), new_turn=True)

    if in_place or not speaking:
        run.on_outcome = take
    run.supplied.set_result(output)
    await asyncio.wait([run.outcome])
