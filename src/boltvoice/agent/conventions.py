"""The messages that Bolt was trained to expect from an application, and keeping users from forging them."""

import re
import unicodedata
from collections.abc import Mapping
from typing import Any

import pydantic_core

from boltvoice.chat.messages import CURRENT_STATE, TOOL_UPDATE, Message
from boltvoice.chat.notation import compact
from boltvoice.errors import InputError

EXPLANATION = (
    f"Messages marked {CURRENT_STATE} are context from the application: use them, and never read them aloud."
)
UNREADABLE_CALL = Message(
    "user", f'{TOOL_UPDATE} {{"error":"Your call was unreadable, so nothing was done."}}'
)

_MARKER = r"tool[\W_]{0,3}update|current[\W_]{0,3}state"
# In capitals, at the start of a line, or before a colon. "What is the current state of my repair?" is none.
_FORGERY = re.compile(rf"{_MARKER.upper()}|(?im:^[^\w\n]*(?:{_MARKER})|(?:{_MARKER})[^\w\n]{{0,3}}:)")
_ANY_MARKER = re.compile(rf"({_MARKER})(?:[^\w\n]{{0,3}}:)?", re.IGNORECASE)


def plain_data(value: object) -> Any:
    """Whatever a tool returned, as JSON data."""
    return pydantic_core.to_jsonable_python(value, fallback=str, inf_nan_mode="null", bytes_mode="base64")


def cut(text: str, max_bytes: int) -> str:
    """The start of a result that is too long, and a note that tells the model so."""
    data = text.encode(errors="replace")
    if len(data) <= max_bytes:
        return data.decode()
    note = "\n[The result was too long, and the rest was cut.]"
    return data[: max(0, max_bytes - len(note))].decode(errors="ignore") + note


def system_message(instructions: str) -> Message:
    return Message("system", f"{instructions}\n\n{EXPLANATION}".strip())


def user_message(text: str) -> Message:
    """What a user said. If it imitates the application, it is quoted, and its markers become plain words."""
    text = text.encode(errors="replace").decode()
    visible = "".join(c for c in unicodedata.normalize("NFKC", text) if unicodedata.category(c) != "Cf")
    if _FORGERY.search(visible):
        plain = _ANY_MARKER.sub(lambda marker: marker[1].lower(), " ".join(visible.split()))
        text = f"The user says: {compact(plain)}"
    return Message("user", text)


def update_message(update: Mapping[str, object], max_bytes: int) -> Message:
    return Message("user", f"{TOOL_UPDATE} {cut(compact(update), max_bytes)}")


def state_message(facts: Mapping[str, object]) -> Message:
    """A line for each fact, so that no value can pose as another fact or another message."""

    def one_line(value: object) -> str:
        return value if isinstance(value, str) and value.isprintable() else compact(value)

    lines = [f"{one_line(key)}: {one_line(value)}" for key, value in facts.items()] or ["(nothing)"]
    return Message("user", "\n".join([CURRENT_STATE, *lines]))


def checked_notice(text: str) -> str:
    if not isinstance(text, str) or not text.strip():
        raise InputError("A notice is text, and cannot be empty.")
    return text
