"""A local voice agent: speech in, tools, speech out.

What `__all__` lists is the public API. It is imported on first use, so that the command line starts quickly.
"""

import importlib
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from boltvoice.agent.conversation import Conversation
    from boltvoice.agent.definition import Agent
    from boltvoice.agent.events import (
        ApprovalNeeded,
        ConversationEnded,
        ConversationReset,
        Event,
        Reasoning,
        ReplyText,
        ToolResult,
        ToolStarted,
        TurnFinished,
        TurnStarted,
    )
    from boltvoice.agent.idle import Idle
    from boltvoice.agent.model import Model, load
    from boltvoice.agent.tools import Tool, tool
    from boltvoice.agent.tools.commands import command_tool
    from boltvoice.agent.tools.context import ToolContext
    from boltvoice.agent.tools.escalation import escalation_tool
    from boltvoice.agent.tools.mcp import mcp_tools
    from boltvoice.agent.tools.say import Say
    from boltvoice.chat.messages import Message, ToolCall
    from boltvoice.errors import (
        BoltvoiceError,
        ContextOverflowError,
        EngineError,
        InputError,
        ModelUnavailableError,
    )
    from boltvoice.speech.audio import Audio
    from boltvoice.speech.recognition import Recogniser
    from boltvoice.speech.synthesis import Voice
    from boltvoice.voice.talking import talk
    from boltvoice.voice.transports.custom import Transport
    from boltvoice.voice.transports.queue import AudioQueue

__all__ = [
    "Agent",
    "ApprovalNeeded",
    "Audio",
    "AudioQueue",
    "BoltvoiceError",
    "ContextOverflowError",
    "Conversation",
    "ConversationEnded",
    "ConversationReset",
    "EngineError",
    "Event",
    "Idle",
    "InputError",
    "Message",
    "Model",
    "ModelUnavailableError",
    "Reasoning",
    "Recogniser",
    "ReplyText",
    "Say",
    "Tool",
    "ToolCall",
    "ToolContext",
    "ToolResult",
    "ToolStarted",
    "Transport",
    "TurnFinished",
    "TurnStarted",
    "Voice",
    "command_tool",
    "escalation_tool",
    "load",
    "mcp_tools",
    "talk",
    "tool",
]

_HOMES = (
    "errors",
    "chat.messages",
    "agent.events",
    "agent.idle",
    "agent.tools.context",
    "agent.tools.say",
    "agent.tools",
    "agent.definition",
    "agent.conversation",
    "agent.model",
    "speech.recognition",
    "speech.synthesis",
    "agent.tools.commands",
    "agent.tools.escalation",
    "agent.tools.mcp",
    "voice.talking",
    "voice.transports.queue",
)


def __getattr__(name: str) -> object:
    if name in __all__:
        for home in _HOMES:
            if found := getattr(importlib.import_module(f"boltvoice.{home}"), name, None):
                return found
    raise AttributeError(f"module 'boltvoice' has no attribute {name!r}")


def __dir__() -> list[str]:
    return __all__
