"""`/v1/conversations`"""

import asyncio
import contextlib
from collections.abc import AsyncGenerator
from typing import Annotated, Any

from fastapi import APIRouter, Depends, Header, Path, Query, Request
from starlette.responses import JSONResponse, Response

from boltvoice.chat.wire import message_to_wire
from boltvoice.server import logs, state_limits
from boltvoice.server.conversations import shapes
from boltvoice.server.conversations.named import Named
from boltvoice.server.http.bodies import JsonRoute, admit_message
from boltvoice.server.http.streams import EVENT_STREAM, Stream
from boltvoice.server.service import Served, Service

router = APIRouter(prefix="/v1/conversations", tags=["conversations"], route_class=JsonRoute)

Name = Annotated[str, Path(max_length=128, description="Chosen by the client.")]


class _Events(JSONResponse):
    """Tells OpenAPI that a route's model is that of each event in a stream."""

    media_type = EVENT_STREAM


class ToolFailure(Exception):
    """A client's tool failed. The model is shown this name and the client's reason."""


async def _find(name: Name, service: Served) -> Named:
    named = service.conversations[name]
    logs.set_subject(named.agent.name, name)
    return named


Found = Annotated[Named, Depends(_find)]


@router.get("")
async def list_conversations(service: Served) -> shapes.Listing:
    return shapes.Listing(data=[_summary(service, name) for name in service.conversations.open])


@router.put("/{name}", responses={201: {"model": shapes.Summary}})
async def open_conversation(
    name: Name, service: Served, response: Response, opening: shapes.Opening | None = None
) -> shapes.Summary:
    """Begin a conversation (201), or carry on with the one of this name (200). Both set the state."""
    opening = opening or shapes.Opening()
    agent = service.agent(opening.agent) if opening.agent else service.default_agent
    logs.set_subject(agent.name, name)
    if await service.conversations.ensure(name, service.model, agent, opening, service.queue):
        response.status_code = 201
    return _summary(service, name)


@router.get("/{name}")
async def get_conversation(name: Name, named: Found, service: Served) -> shapes.Details:
    return shapes.Details(
        **_summary(service, name).model_dump(),
        state=dict(named.core.state),
        calls=list(named.calls.values()),
        messages=[message_to_wire(message) for message in named.conversation.messages],
    )


@router.delete("/{name}", status_code=204)
async def delete_conversation(name: Name, service: Served) -> None:
    """End it, its streams and its calls."""
    await service.conversations.end(name)


@router.get("/{name}/events", response_class=_Events, responses={200: {"model": shapes.WireEvent}})
async def stream_events(
    named: Found,
    service: Served,
    after: Annotated[int | None, Query(ge=0, description="An event's id. The default is the latest.")] = None,
    last_event_id: Annotated[int | None, Header(ge=0, description="In place of `after`.")] = None,
) -> Response:
    """Server-sent events, each with an id. Ignore the types that you do not know."""
    position = next(given for given in (last_event_id, after, named.log.last_id) if given is not None)
    if named.core.closed and position == named.log.last_id:
        return Response(status_code=204)  # It tells a browser not to reconnect.
    named.core.begin()

    async def frames() -> AsyncGenerator[bytes, None]:
        with service.sockets.place():
            async with contextlib.aclosing(named.log.follow(position)) as followed:
                async for frame in followed:
                    yield frame

    return Stream(frames(), EVENT_STREAM, service.callers)


@router.post(
    "/{name}/messages", response_model=shapes.TurnFinished, responses={202: {"description": "Queued."}}
)
async def send_message(
    message: shapes.UserMessage, named: Found, request: Request, service: Served
) -> shapes.TurnFinished | Response:
    """What a user said. It is answered after any turn that is under way."""
    await admit_message(message.text, service.model.engine)
    finished = named.send(message.text)
    if not message.wait:
        return Response(status_code=202)
    async with service.callers.attend(request.receive):
        turn, error = await asyncio.shield(finished)
    if error:
        raise error
    return turn


@router.patch("/{name}/state", status_code=204)
async def set_state(facts: dict[str, Any], named: Found, service: Served) -> None:
    """Set facts, which the agent learns before it next speaks. Null removes one."""
    state_limits.set_state(named.conversation, facts, service.model.engine)


@router.post("/{name}/notices", status_code=204)
async def send_notice(notice: shapes.Notice, named: Found, service: Served) -> None:
    """Something happened. The agent speaks about it at the next pause."""
    state_limits.notify(named.conversation, notice.text, service.queue, service.model.engine)


@router.post("/{name}/interrupt", status_code=204)
async def interrupt(named: Found, interruption: shapes.Interruption | None = None) -> None:
    """Stop the reply. The history keeps only what was heard."""
    named.conversation.interrupt(interruption.heard if interruption else None)


@router.post("/{name}/reset", status_code=204)
async def reset(named: Found) -> None:
    """Forget the history and keep the state."""
    named.conversation.reset()


@router.post("/{name}/calls/{call_id}/approval", status_code=204)
async def approve_call(call_id: str, approval: shapes.Approval, named: Found) -> None:
    """Answer an `approval_needed`."""
    named.conversation.approve(call_id, approval.approved)


@router.post("/{name}/calls/{call_id}/result", status_code=204)
async def finish_call(call_id: str, outcome: shapes.Outcome, named: Found) -> None:
    """Answer a `tool_started` of one of the client's tools. A late result is announced by the agent."""
    result = outcome.result if outcome.error is None else ToolFailure(outcome.error)
    named.conversation.tool_result(call_id, result)


@router.delete("/{name}/calls/{call_id}", status_code=204)
async def cancel_call(call_id: str, named: Found) -> None:
    """Stop a call that is held or running."""
    named.conversation.cancel(call_id)


def _summary(service: Service, name: str) -> shapes.Summary:
    named = service.conversations.open[name]
    return shapes.Summary(
        name=name, agent=named.agent.name or "", model=service.model.name, last_event_id=named.log.last_id
    )
