"""Beginning a conversation from a history that a client kept."""

from collections.abc import Sequence

from boltvoice.agent.conventions import user_message
from boltvoice.agent.conversation import Conversation
from boltvoice.chat.messages import Message


def seed(conversation: Conversation, messages: Sequence[Message]) -> None:
    """Give a new conversation its past. As in `send`, a user's text cannot pose as the application's."""
    history = conversation._visit.history
    for message in messages:
        if message.role == "user":
            history.begin_turn(user_message(message.content.strip()))
        elif history.turns:
            history.add(message)
        else:
            history.begin_turn(message)
