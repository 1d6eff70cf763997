"""The state and the notices that a client gives a conversation, kept within the limits and the context."""

from collections.abc import Mapping

from boltvoice.agent.conventions import state_message
from boltvoice.agent.conversation import Conversation, core_of
from boltvoice.agent.state import described
from boltvoice.agent.values import plain_data
from boltvoice.agent.window import Options, Window
from boltvoice.chat.notation import compact
from boltvoice.engine.protocol import Engine
from boltvoice.errors import ContextOverflowError, InputError
from boltvoice.server.admission import Admission
from boltvoice.server.http.refusals import try_later
from boltvoice.settings import limits

_NOTICE = "this just happened, so speak first"


def check_state(state: Mapping[str, object], options: Options, engine: Engine) -> None:
    facts = _facts(state)
    _checked_size("state", compact(facts))
    if facts and not _fits(facts, options, engine):
        largest = max(facts, key=lambda key: len(compact({key: facts[key]})))
        raise ContextOverflowError(
            f"The state leaves no room for a reply in the context of {engine.context:,} tokens. "
            f"Shorten its largest fact, {largest!r:.60}, or raise --context."
        )


def set_state(conversation: Conversation, facts: Mapping[str, object], engine: Engine) -> None:
    core = core_of(conversation)
    if facts:
        check_state({**core.state, **facts}, core.options, engine)
    conversation.set_state(facts)


def notify(conversation: Conversation, text: str, queue: Admission, engine: Engine) -> None:
    queue.check()
    _checked_size("notice", text)
    core = core_of(conversation)
    facts, all_untold = _facts(core.state), " ".join([*core.visit.notices, text])
    if not _fits(facts | {_NOTICE: text}, core.options, engine):
        raise ContextOverflowError(
            f"The notice, with the state, leaves no room for a reply in the context of {engine.context:,} "
            "tokens. Shorten it, or raise --context."
        )
    too_many_bytes = len(all_untold.encode()) > limits().tool_result_bytes
    if too_many_bytes or not _fits(facts | {_NOTICE: all_untold}, core.options, engine):
        raise try_later(429, "conversation_busy", "Earlier notices are still untold. Wait for a pause.")
    conversation.notify(text)


def _facts(state: Mapping[str, object]) -> dict[str, object]:
    return {key: plain_data(value) for key, value in described(state).items() if value is not None}


def _fits(facts: Mapping[str, object], options: Options, engine: Engine) -> bool:
    return Window(options, engine).fits([state_message(facts)])


def _checked_size(what: str, text: str) -> None:
    size, most = len(text.encode()), limits().tool_result_bytes
    if size > most:
        raise InputError(f"The {what} takes {size:,} bytes, and the limit is {most:,}. Shorten it.")
