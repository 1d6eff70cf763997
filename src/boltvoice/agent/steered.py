"""A conversation whose client edits the history, and says when the agent is to reply."""

import asyncio
from collections.abc import Callable, Collection
from dataclasses import replace

from boltvoice.agent import edits
from boltvoice.agent.conventions import cut, update_message, user_message
from boltvoice.agent.conversation import Conversation
from boltvoice.agent.events import Event, ToolResult
from boltvoice.agent.history import History
from boltvoice.agent.steering import Responding, SteeredTurn, SteeredWindow, Steering
from boltvoice.agent.tasks import Task
from boltvoice.agent.turn import Cue, Turn
from boltvoice.chat.messages import Message, Role, ToolCall
from boltvoice.chat.notation import compact
from boltvoice.engine.protocol import Engine
from boltvoice.settings import limits

_YOUR_TURN = "It is your turn to speak."
_NO_RESULT = compact({"status": "pending"})


class SteeredConversation(Conversation):
    """An edit that is asked for during a turn is made when that turn ends."""

    def __init__(self, steering: Steering, engine: Engine) -> None:
        super().__init__(steering.agent, engine, max_tokens=steering.max_tokens)
        self._engine = engine
        self._edits: list[Callable[[History], None]] = []
        self._unanswered: tuple[Message, str] | None = None
        self._supplied: list[ToolResult] = []
        self._once: Steering | None = None
        self._latest: Responding | None = None
        self._owner = object()
        self.steer(steering)

    @property
    def answering(self) -> bool:
        return self._answering

    @property
    def spoken(self) -> bool:
        """Whether the reply that is under way, or else the next, is to be spoken."""
        return (self._latest.steering if self._latest and self._answering else self.steering).spoken

    def steer(self, steering: Steering) -> None:
        """Change the instructions, the tools and the rest, from the next turn on. The history stays."""
        window = SteeredWindow(steering, self._engine, self._owner)
        window.check([Message("user")])
        self._window = window
        self.steering, self.agent = steering, steering.agent
        if not self._answering:
            self._lookahead.read(self._upcoming("", self._usually_thinks))

    def post(self, event: Event) -> None:
        """Put an event of the caller's own into the stream, behind all that has happened."""
        self._events.emit(event)

    def add(self, message_id: str, role: Role, text: str, before: Collection[str] = ()) -> None:
        """Add a message, in front of any of those in `before`. Nothing answers it until `respond`."""
        if not (text := text.strip()):
            return
        message = replace(user_message(text) if role == "user" else Message(role, text), id=message_id)
        self._window.check([Message("user", text)])
        if role == "user" and not before:
            self._unanswered = (message, text)
        self._edit(lambda history: edits.insert(history, [message], before))

    def add_call(self, message_id: str, call: ToolCall, before: Collection[str] = ()) -> None:
        """Add a call that was made elsewhere. It does not run, and `supply` gives its result."""
        pair = [
            Message("assistant", tool_calls=(call,), id=message_id),
            Message("tool", _NO_RESULT, tool_call_id=call.id),
        ]
        self._edit(lambda history: edits.insert(history, pair, before))

    def shorten(self, message_id: str, length: int) -> None:
        """Keep only the start of a message. Calls in it stay, because they ran."""
        if not length and self._latest and self._latest.reply_id == message_id:
            self._visit.asked = []  # A question that nobody heard cannot be answered with a yes.
        self._edit(lambda history: edits.shorten(history, message_id, length))

    def remove_call(self, call_id: str) -> None:
        if task := self._awaiting(call_id):
            task.on_outcome = lambda _: None
            self.cancel(call_id)
        self._edit(lambda history: edits.remove_call(history, call_id))

    def remove_result(self, call_id: str) -> None:
        self._edit(lambda history: edits.set_result(history, call_id, _NO_RESULT))

    async def supply(self, call_id: str, output: str) -> None:
        """Give the output of a call that the client ran. Nothing is said about it until `respond`.

        Once the conversation has moved on, the pending result stays and the output is a `TOOL UPDATE:`. If it
        comes while someone is speaking, the agent announces it at the next pause without being asked.
        """
        most = limits().tool_result_bytes
        task = self._awaiting(call_id)
        if task is None:
            self._edit(lambda history: edits.set_result(history, call_id, cut(output, most)))
            return
        history = self._visit.history

        def in_place(outcome: ToolResult) -> None:
            self._supplied.append(outcome)
            edits.set_result(history, call_id, cut(output, most))

        def as_update(outcome: ToolResult) -> None:
            self._supplied.append(outcome)
            self._edit(lambda _: history.begin_turn(update_message(task.update, most)))

        if not self._answering and edits.nothing_follows(history, call_id):
            task.on_outcome = in_place
        elif not (self._answering or self._busy):
            task.on_outcome = as_update
        self.tool_result(call_id, output)
        await asyncio.wait([task.outcome])

    def respond(self, steering: Steering | None = None) -> None:
        """Start a turn now, steered like this and not as usual. No other may be under way."""
        self._make_edits()
        visit, cue = self._visit, Cue()
        messages = visit.history.messages()
        if self._unanswered and visit.history.turns[-1:] == [[self._unanswered[0]]]:
            visit.history.turns.pop()  # The turn puts it back, behind what the model has to be told first.
            cue = Cue(self._unanswered[1])
        elif not visit.has_news and (not messages or messages[-1].role == "assistant"):
            visit.notify(_YOUR_TURN)
        self._once = steering
        self._cues.append(cue)
        self._advance()

    def interrupt(self, heard: str | None = None) -> None:
        super().interrupt()
        # The latest turn of the history may hold several replies, so this one is cut by its id.
        if heard is not None and self._latest and self._latest.steering.spoken:
            self.shorten(self._latest.reply_id, len(heard))

    def reset(self) -> None:
        self._edits, self._supplied, self._unanswered = [], [], None
        super().reset()

    def _advance(self) -> None:
        self._make_edits()
        super()._advance()

    def _new_turn(self, cue: Cue) -> Turn:
        once, self._once = self._once, None
        unanswered, self._unanswered = self._unanswered, None
        if cue.text is not None:
            self._supplied = []
        self._latest = Responding(once or self.steering)
        window = SteeredWindow(once, self._engine, self._owner) if once else self._window
        take, emit = self._lookahead.take, self._events.emit
        turn = SteeredTurn(cue, self._latest, self._visit, window, take, emit, supplied=self._supplied)
        if unanswered and cue.text is not None and turn.in_history:
            self._visit.history.turns[-1][-1] = unanswered[0]  # The same message, with its id.
        return turn

    def _edit(self, edit: Callable[[History], None]) -> None:
        self._edits.append(edit)
        self._make_edits()

    def _make_edits(self) -> None:
        if self._edits and not self._answering:
            waiting, self._edits = self._edits, []
            for edit in waiting:
                edit(self._visit.history)
            self._window.tidy(self._visit)

    def _awaiting(self, call_id: str) -> Task | None:
        tasks = (task for task in self._visit.tasks.unfinished if task.tool.run_by_application)
        return next((task for task in tasks if task.call.id == call_id and not task.held), None)
