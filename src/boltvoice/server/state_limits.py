"""The state and the notices that a client gives a conversation, kept within the limits."""

from collections.abc import Mapping

from boltvoice.agent.conventions import plain_data
from boltvoice.agent.conversation import Conversation, core_of
from boltvoice.chat.notation import compact
from boltvoice.errors import InputError
from boltvoice.server.admission import Admission
from boltvoice.server.http.refusals import try_later
from boltvoice.settings import limits


def check_state(state: Mapping[str, object]) -> None:
    facts = {key: value for key, value in state.items() if value is not None}
    _checked_size("state", compact(plain_data(facts)))


def set_state(conversation: Conversation, facts: Mapping[str, object]) -> None:
    check_state({**core_of(conversation).state, **facts})
    conversation.set_state(facts)


def notify(conversation: Conversation, text: str, queue: Admission) -> None:
    queue.check()
    untold = sum(len(notice.encode()) for notice in core_of(conversation).visit.notices)
    if untold + _checked_size("notice", text) > limits().tool_result_bytes:
        raise try_later(429, "conversation_busy", "Earlier notices are still untold. Wait for a pause.")
    conversation.notify(text)


def _checked_size(what: str, text: str) -> int:
    size, most = len(text.encode()), limits().tool_result_bytes
    if size > most:
        raise InputError(f"The {what} takes {size:,} bytes, and the limit is {most:,}. Shorten it.")
    return size
