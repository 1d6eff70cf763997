"""What really happened in a conversation, turn by turn.

It can be rendered at any moment: a call enters it together with its result, if only "pending".
"""

from collections.abc import Iterable
from dataclasses import replace

from boltvoice.agent.conventions import user_message
from boltvoice.chat.messages import Message


class History:
    def __init__(self) -> None:
        self.turns: list[list[Message]] = []
        self.dropped = 0
        """How many turns came before these."""

    def messages(self, first_turn: int = 0) -> tuple[Message, ...]:
        return tuple(message for turn in self.turns[first_turn:] for message in turn)

    def begin_turn(self, *messages: Message) -> None:
        self.turns.append(list(messages))

    def add(self, *messages: Message) -> None:
        self.turns[-1] += messages

    def seed(self, messages: Iterable[Message]) -> None:
        """Add messages from elsewhere. As in any turn, a user's text cannot pose as the application's."""
        for message in messages:
            if message.role == "user":
                self.begin_turn(user_message(message.content.strip()))
            elif self.turns:
                self.add(message)
            else:
                self.begin_turn(message)

    def rewrite(self, old: Message, content: str) -> None:
        """Change the content of a message in the latest turn."""
        self.turns[-1] = [replace(old, content=content) if m is old else m for m in self.turns[-1]]

    def keep_heard(self, length: int) -> None:
        """Cut the latest turn's reply to its first `length` characters. Calls stay, because they ran."""
        kept = []
        for message in self.turns[-1]:
            if message.role == "assistant":
                message = replace(message, content=message.content[:length])
                length -= len(message.content)
                if not (message.content.strip() or message.tool_calls):
                    continue
            kept.append(message)
        self.turns[-1] = kept

    def drop_oldest(self, count: int) -> None:
        del self.turns[:count]
        self.dropped += count
