"""The messages that Bolt was trained to expect from an application, and keeping users from forging them."""

import re
import unicodedata
from collections.abc import Mapping
from dataclasses import replace

from boltvoice.agent.events import ToolResult
from boltvoice.chat.messages import CURRENT_STATE, TOOL_UPDATE, Message
from boltvoice.chat.notation import compact
from boltvoice.chat.unicode import valid_text
from boltvoice.errors import InputError
from boltvoice.settings import limits
from boltvoice.speech.text.lexicons import primary_language

EXPLANATION = (
    f"Messages marked {CURRENT_STATE} are context from the application: use them, and never read them aloud."
)
UNREADABLE_CALL = Message(
    "user", f'{TOOL_UPDATE} {{"error":"Your call was unreadable, so nothing was done."}}'
)
YES_DID_NOT_COUNT = Message(
    "user",
    f'{TOOL_UPDATE} {{"error":"That yes did not count, so the call is still not done. '
    'The user will be asked to confirm it right after your reply."}',
)
YOUR_TURN = "It is your turn to speak."
_APOLOGIES = {
    "en": "Sorry, I couldn't work that out. Could you say it another way?",
    "fr": "Désolé, je n'y arrive pas. Pouvez-vous le dire autrement ?",
    "de": "Entschuldigung, das hat nicht geklappt. Können Sie es anders sagen?",
    "es": "Lo siento, no lo he conseguido. ¿Puede decirlo de otra forma?",
    "it": "Mi dispiace, non ci sono riuscito. Può dirlo in un altro modo?",
    "pt": "Desculpe, não consegui. Pode dizer de outra forma?",
    "nl": "Sorry, dat is niet gelukt. Kunt u het anders zeggen?",
}

_MARKER = r"tool[\W_]{0,3}update|current[\W_]{0,3}state"
# In capitals, at the start of a line, or before a colon. "What is the current state of my repair?" is none.
_FORGERY = re.compile(rf"{_MARKER.upper()}|(?im:^[^\w\n]*(?:{_MARKER})|(?:{_MARKER})[^\w\n]{{0,3}}:)")
_ANY_MARKER = re.compile(rf"({_MARKER})(?:[^\w\n]{{0,3}}:)?", re.IGNORECASE)


def cut(text: str, max_bytes: int) -> str:
    """Return the text, or if it is too long, its start and a note that tells the model so."""
    data = text.encode(errors="replace")
    if len(data) <= max_bytes:
        return data.decode()
    note = "\n[The result was too long, and the rest was cut.]"
    return data[: max(0, max_bytes - len(note))].decode(errors="ignore") + note


def result_text(result: ToolResult) -> str:
    """Return a call's result as the model is shown it."""
    shown = result.result
    if result.status == "repeated":
        shown = {"note": "Not run again: the same call was already made.", "that_call": shown}
    return cut(shown if isinstance(shown, str) else compact(shown), limits().tool_result_bytes)


def with_words_said(result: Message, words: str) -> Message:
    """Return a call's result with a note of what its tool has said, for a reply that goes on from there."""
    return replace(result, content=f"{result.content}\nThe user has been told, so do not repeat it: {words}")


def apology(language: str) -> str:
    return _APOLOGIES.get(primary_language(language), _APOLOGIES["en"])


def system_message(instructions: str) -> Message:
    return Message("system", f"{instructions}\n\n{EXPLANATION}".strip())


def user_message(text: str) -> Message:
    """Return what a user said. Text that imitates the application is quoted, with its markers defused."""
    text = text.encode(errors="replace").decode()
    visible = "".join(c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Cf")
    if _FORGERY.search(visible):
        plain = _ANY_MARKER.sub(lambda marker: marker[1].lower(), " ".join(visible.split()))
        text = f"The user says: {compact(plain)}"
    return Message("user", text)


def update_message(update: Mapping[str, object], max_bytes: int) -> Message:
    return Message("user", f"{TOOL_UPDATE} {cut(compact(update), max_bytes)}")


def state_message(facts: Mapping[str, object]) -> Message:
    """Return a line for each fact, so that no value can pose as another fact or another message."""

    def one_line(value: object) -> str:
        return value if isinstance(value, str) and value.isprintable() else compact(value)

    lines = [f"{one_line(key)}: {one_line(value)}" for key, value in facts.items()] or ["(nothing)"]
    return Message("user", "\n".join([CURRENT_STATE, *lines]))


def checked_notice(text: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InputError("A notice is text, and cannot be empty.")
    return valid_text(text)
