"""The JSON of the conversation routes. OpenAPI is made from these classes."""

from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field

from boltvoice.agent import events
from boltvoice.agent.response import Response
from boltvoice.agent.tools import DEFAULT_TIMEOUT
from boltvoice.chat.messages import ToolCall
from boltvoice.chat.output import Usage
from boltvoice.server.http.refusals import as_refusal


class Body(BaseModel):
    model_config = ConfigDict(extra="forbid")


class ClientTool(Body):
    """A tool that the client runs: it sees `tool_started`, and posts the result."""

    name: str
    description: str = ""
    parameters: dict[str, Any] = {"type": "object", "properties": {}}
    background: bool = Field(False, description="The agent goes on at once, and announces the result later.")
    confirm: bool | Literal["application"] = Field(
        False, description='Hold each call until the user or the client approves; "application": the client.'
    )
    timeout: float | None = Field(DEFAULT_TIMEOUT, gt=0, le=86_400, description="Seconds, or null for none.")


class Opening(Body):
    agent: str | None = Field(default=None, description="The default is the first that is served.")
    tools: list[ClientTool] = Field(default=[], description="Added to the agent's own.")
    state: dict[str, Any] = {}
    caller: str | None = Field(default=None, max_length=256, description="For tools, as `context.caller`.")
    data: dict[str, Any] | None = Field(default=None, description="For tools, as `context.data`.")


class UserMessage(Body):
    text: str
    wait: bool = Field(
        False, description="Answer with the turn's `turn_finished`, and not at once with a 202."
    )


class Notice(Body):
    text: str


class Interruption(Body):
    heard: str | None = Field(None, description="The start of the reply, as far as it reached the user.")


class Approval(Body):
    approved: bool


class Outcome(Body):
    result: Any = None
    error: str | None = Field(None, description="Says that the tool failed, and why.")


class Call(BaseModel):
    id: str
    name: str
    arguments: dict[str, Any]


class UnfinishedCall(BaseModel):
    call: Call
    status: Literal["held", "running"]


class Summary(BaseModel):
    name: str
    agent: str
    model: str
    last_event_id: int


class Listing(BaseModel):
    data: list[Summary]


class Details(Summary):
    state: dict[str, Any]
    calls: list[UnfinishedCall]
    messages: list[dict[str, Any]] = Field(description="What the model sees, as chat completion messages.")


class TurnStarted(BaseModel):
    type: Literal["turn_started"] = "turn_started"
    cause: events.Cause
    text: str


class Piece(BaseModel):
    type: Literal["reply_text", "reasoning"]
    text: str


class CallBegun(BaseModel):
    type: Literal["approval_needed", "tool_started"]
    call: Call


class ToolResult(BaseModel):
    type: Literal["tool_result"] = "tool_result"
    call: Call
    status: events.Status
    result: Any


class TurnFinished(BaseModel):
    type: Literal["turn_finished"] = "turn_finished"
    reply: str
    calls: list[ToolResult]
    usage: Usage
    finish_reason: Literal["stop", "length"] | None = Field(
        description="Null if it was interrupted or failed."
    )
    interrupted: bool
    error: dict[str, str | None] | None


class Ended(BaseModel):
    """The agent has ended the conversation. No event follows."""

    type: Literal["conversation_ended"] = "conversation_ended"
    reason: events.EndReason


class Mark(BaseModel):
    """After `events_missed`, get the conversation to learn where it stands."""

    type: Literal["conversation_reset", "events_missed"]


WireEvent = TurnStarted | Piece | CallBegun | ToolResult | TurnFinished | Ended | Mark


def event_to_wire(event: events.Event) -> WireEvent | None:
    match event:
        case events.TurnStarted(cause, text):
            return TurnStarted(cause=cause, text=text)
        case events.Reasoning(text):
            return Piece(type="reasoning", text=text)
        case events.ReplyText(text):
            return Piece(type="reply_text", text=text)
        case events.ApprovalNeeded(call):
            return CallBegun(type="approval_needed", call=_call(call))
        case events.ToolStarted(call):
            return CallBegun(type="tool_started", call=_call(call))
        case events.ToolResult():
            return _result(event)
        case events.ConversationEnded(reason):
            return Ended(reason=reason)
        case events.ConversationReset():
            return Mark(type="conversation_reset")
    return None


def turn_to_wire(response: Response) -> TurnFinished:
    turn = response.result
    assert turn is not None
    return TurnFinished(
        reply=turn.reply,
        calls=[_result(result) for result in turn.calls],
        usage=turn.usage,
        finish_reason=response.finish_reason,
        interrupted=turn.interrupted,
        error=as_refusal(turn.error).body["error"] if turn.error else None,
    )


def _result(result: events.ToolResult) -> ToolResult:
    return ToolResult(call=_call(result.call), status=result.status, result=result.result)


def _call(call: ToolCall) -> Call:
    return Call(id=call.id, name=call.name, arguments=dict(call.arguments))
