"""A tool's own words."""

from dataclasses import KW_ONLY, dataclass

from boltvoice.chat.unicode import valid_text
from boltvoice.errors import InputError


@dataclass(frozen=True, slots=True)
class Say:
    """Return it from a tool to have `text` spoken as it is, with no second pass of the model.

    The history holds `result` as the call's result, and the words as the agent's reply.
    """

    text: str
    _: KW_ONLY
    result: object = "Done."

    def __post_init__(self) -> None:
        if not isinstance(self.text, str) or not self.text.strip():
            raise InputError("Say takes the words to speak, which cannot be empty.")
        object.__setattr__(self, "text", valid_text(self.text))
