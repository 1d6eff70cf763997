"""Showing a conversation as it happens."""

import json
import sys
from typing import TYPE_CHECKING

import typer

from boltvoice.agent.events import (
    ApprovalNeeded,
    ConversationEnded,
    ConversationReset,
    Event,
    Reasoning,
    ReplyText,
    ToolResult,
    TurnFinished,
    TurnStarted,
)
from boltvoice.cli.terminal import show_error

if TYPE_CHECKING:
    from boltvoice.chat.messages import ToolCall


def printable(text: str) -> str:
    """A model's or a tool's text cannot move the cursor or retitle the window."""
    return "".join(c for c in text if c in "\n\t" or not (c < " " or "\x7f" <= c <= "\x9f"))


def show_aside(text: str) -> None:
    typer.secho(printable(text), err=True, dim=True)


def call_line(outcome: ToolResult) -> str:
    result = json.dumps(outcome.result, ensure_ascii=False)
    shown = result if len(result) <= 200 else f"{result[:200]}..."
    status = "" if outcome.status == "ok" else f"{outcome.status} "
    return f"tool   {_signature(outcome.call)} -> {status}{shown}"


def _signature(call: "ToolCall") -> str:
    arguments = (f"{name}={json.dumps(value, ensure_ascii=False)}" for name, value in call.arguments.items())
    return f"{call.name}({', '.join(arguments)})"


class Transcript:
    """The agent's words go to standard output, a line a reply. Everything else goes to standard error."""

    def __init__(self, *, verbose: bool) -> None:
        self._verbose = verbose
        self.in_reply = False
        self._thought = ""

    def show(self, event: Event) -> None:
        if self._thought and not isinstance(event, Reasoning):
            self.aside(f"thinks {' '.join(self._thought.split())}")
            self._thought = ""
        match event:
            case ReplyText(text):
                self._say(text)
            case Reasoning(text) if self._verbose:
                self._thought += text
            case ApprovalNeeded(call):
                self.aside(f"held   {_signature(call)}")
            case ToolResult() if event.status != "held":
                self.aside(call_line(event))
            case ConversationReset():
                self.aside("(the conversation starts afresh)")
            case TurnStarted("handover", name):
                self.aside(f"(handed over to {name or 'another agent'})")
            case ConversationEnded():
                self.aside("(the agent has ended the conversation)")
            case TurnFinished(usage=usage, error=error):
                self.end_line()
                if error:
                    show_error(str(error))
                elif self._verbose:
                    self.aside(
                        f"tokens {usage.cached} cached, {usage.read} read, {usage.generated} generated"
                    )

    def aside(self, text: str) -> None:
        if sys.stdout.isatty():
            self.end_line()
        show_aside(text)

    def end_line(self) -> None:
        if self.in_reply:
            typer.echo()
        self.in_reply = False

    def _say(self, text: str) -> None:
        if not self.in_reply:
            text = text.lstrip()
            if sys.stdout.isatty():
                typer.secho("agent  ", nl=False, fg="green", bold=True)
        self.in_reply = True
        typer.echo(printable(text), nl=False)
