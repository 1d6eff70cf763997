"""Mending text with halves of surrogate pairs, which JSON can carry and UTF-8 cannot."""


def valid_text(text: str) -> str:
    """Return text that UTF-8 can hold: halves of a surrogate pair are joined, and a lone one is U+FFFD."""
    return text if text.isascii() else text.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class ValidStream:
    """`valid_text` for text that comes in pieces, which may split a pair."""

    def __init__(self) -> None:
        self._half = ""

    def feed(self, piece: str) -> str:
        text = self._half + piece
        self._half = text[-1] if "\ud800" <= text[-1:] <= "\udbff" else ""
        return valid_text(text.removesuffix(self._half))

    def flush(self) -> str:
        half, self._half = self._half, ""
        return valid_text(half)
