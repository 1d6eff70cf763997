"""What an agent does about a user who says nothing."""

from dataclasses import dataclass

from boltvoice.errors import InputError


@dataclass(frozen=True, slots=True, kw_only=True)
class Idle:
    """After each `after` seconds of silence, `say` is spoken, at most `times` in a row.

    After one more such silence the conversation ends, with `goodbye` if there is one.
    """

    after: float
    say: str
    times: int = 1
    goodbye: str | None = None

    def __post_init__(self) -> None:
        if not (isinstance(self.after, int | float) and self.after > 0):
            raise InputError("Idle's `after` is a number of seconds above zero.")
        if not (isinstance(self.times, int) and self.times >= 0):
            raise InputError("Idle's `times` is a whole number, from zero up.")
        for words in (self.say, *([] if self.goodbye is None else [self.goodbye])):
            if not isinstance(words, str) or not words.strip():
                raise InputError("Idle's `say` and `goodbye` are words to speak, and cannot be empty.")
