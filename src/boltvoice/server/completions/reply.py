"""The model's output as a chat completion, whole or in chunks."""

import contextlib
import secrets
import time
from collections.abc import AsyncGenerator, Sequence
from typing import Any

from boltvoice.chat.messages import Message, ToolCall
from boltvoice.chat.output import Finished, Output, Thought, Usage, Words
from boltvoice.chat.wire import message_to_wire
from boltvoice.server.http.streams import data_frame


def completion(model: str, outputs: Sequence[Output]) -> dict[str, Any]:
    finished = outputs[-1]
    assert isinstance(finished, Finished)
    message = Message(
        "assistant",
        "".join(output.text for output in outputs if isinstance(output, Words)),
        "".join(output.text for output in outputs if isinstance(output, Thought)),
        tuple(output for output in outputs if isinstance(output, ToolCall)),
    )
    choice = _choice(_reason(finished, len(message.tool_calls)), message=message_to_wire(message))
    return _heading("chat.completion", model) | {"choices": [choice], "usage": _usage(finished.usage)}


async def chunks(
    model: str, outputs: AsyncGenerator[Output, None], *, with_usage: bool
) -> AsyncGenerator[bytes, None]:
    """Server-sent events. Each call is whole, in a chunk of its own, as Home Assistant needs."""
    heading = _heading("chat.completion.chunk", model)
    opening: dict[str, Any] = {"role": "assistant", "content": ""}
    calls = 0
    async with contextlib.aclosing(outputs):
        async for output in outputs:
            reason = None
            delta: dict[str, Any] = {}
            match output:
                case Thought(text):
                    delta = {"reasoning_content": text}
                case Words(text):
                    delta = {"content": text}
                case ToolCall():
                    (call,) = message_to_wire(Message("assistant", tool_calls=(output,)))["tool_calls"]
                    delta = {"tool_calls": [{"index": calls, **call}]}
                    calls += 1
                case Finished():
                    reason = _reason(output, calls)
                case _:
                    continue
            yield data_frame(heading | {"choices": [_choice(reason, delta=opening | delta)]})
            opening = {}
            if with_usage and isinstance(output, Finished):
                yield data_frame(heading | {"choices": [], "usage": _usage(output.usage)})
    yield b"data: [DONE]\n\n"


def _heading(kind: str, model: str) -> dict[str, Any]:
    identity = f"chatcmpl-{secrets.token_hex(12)}"
    return {"id": identity, "object": kind, "created": int(time.time()), "model": model}


def _choice(reason: str | None, **body: object) -> dict[str, object]:
    return {"index": 0, **body, "logprobs": None, "finish_reason": reason}


def _reason(finished: Finished, calls: int) -> str:
    return "tool_calls" if calls and finished.reason == "stop" else finished.reason


def _usage(usage: Usage) -> dict[str, object]:
    return {
        "prompt_tokens": usage.cached + usage.read,
        "completion_tokens": usage.generated,
        "total_tokens": usage.cached + usage.read + usage.generated,
        "prompt_tokens_details": {"cached_tokens": usage.cached},
    }
