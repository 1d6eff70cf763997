"""The kinds of argument that instructions take, and what they mean."""

import re
from typing import Annotated, Literal

from pydantic import BeforeValidator, Field, StringConstraints


def _unwrapped(value: object) -> object:
    """Some generated rows have a list of one word where they mean the word."""
    return value[0] if isinstance(value, list) and len(value) == 1 else value


Relation = Literal["less than", "at least"]
Phrase = Annotated[str, StringConstraints(strip_whitespace=True, min_length=1), BeforeValidator(_unwrapped)]
Phrases = Annotated[list[Phrase], Field(min_length=1)]
Character = Annotated[str, StringConstraints(min_length=1, max_length=1)]


def holds(count: int, relation: Relation, bound: int) -> bool:
    return count < bound if relation == "less than" else count >= bound


def occurrences(text: str, phrase: str) -> int:
    """In any letter case, and inside longer words too."""
    return len(re.findall(re.escape(phrase), text, re.IGNORECASE))


def divided(text: str, divider: str) -> list[str]:
    """Return the parts between dividers, or none if one is empty. A divider may stand at either end."""
    parts = [part.strip() for part in text.split(divider)]
    return [part for part in parts if part] if all(parts[1:-1]) else []
