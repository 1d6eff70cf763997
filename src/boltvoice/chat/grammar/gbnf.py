"""Writing GBNF, the grammar language of llama.cpp."""

from collections.abc import Collection, Iterable

from boltvoice.chat.dialect import Control, Segment, TokenId
from boltvoice.chat.notation import joined


class Rules:
    """A grammar under construction. Methods return expressions, to be used in further rules."""

    def __init__(self, token_id: TokenId) -> None:
        self._token_id = token_id
        self._bodies: list[str] = []
        self._names: dict[str, str] = {}
        self._texts: dict[tuple[frozenset[str], str, str], str] = {}

    def reserve(self) -> str:
        """Return the name of a rule that `define` will fill in, so that rules can refer to themselves."""
        self._bodies.append("")
        return f"r{len(self._bodies) - 1}"

    def define(self, name: str, body: str) -> None:
        self._bodies[int(name[1:])] = body

    def rule(self, body: str) -> str:
        if body not in self._names:
            self._names[body] = self.reserve()
            self.define(self._names[body], body)
        return self._names[body]

    def either(self, options: Iterable[str]) -> str:
        return self.rule(" | ".join(dict.fromkeys(options)))

    def exactly(self, *segments: Segment) -> str:
        expressions = (
            f"<[{self._token_id(segment.token)}]>"
            if isinstance(segment, Control)
            else f'"{_escaped(segment)}"'
            for segment in joined(segments)
        )
        return " ".join(expressions) or '""'

    def text_without(self, banned: Collection[str], *, special: str = "", escape: str = "") -> str:
        """Any text that holds none of `banned`, whether as one token or spelled from several.

        Characters of the class `special` are left out, and the expression `escape` is allowed instead. Each
        rule is one state of a string matcher: the longest start of a banned string that was just written.
        """
        key = (frozenset(banned), special, escape)
        if key not in self._texts:
            starts = sorted({word[:length] for word in banned for length in range(len(word))} | {""})
            states = {start: self.reserve() for start in starts}
            alphabet = sorted(set("".join(banned)))
            endings = tuple(banned)
            for start, name in states.items():
                options, singled_out = [], ""
                for character in alphabet:
                    written = start + character
                    following = next(written[at:] for at in range(len(written) + 1) if written[at:] in states)
                    if written.endswith(endings):
                        singled_out += character
                    elif following:
                        singled_out += character
                        options.append(f'"{_escaped(character)}" {states[following]}')
                options.append(f"[^\\x00{special}{_escaped(singled_out)}] {states['']}")
                options += [f"{escape} {states['']}"] if escape else []
                self.define(name, " | ".join([*options, '""']))
            self._texts[key] = states[""]
        return self._texts[key]

    def source(self, root: str) -> str:
        return "\n".join([f"root ::= {root}", *(f"r{at} ::= {body}" for at, body in enumerate(self._bodies))])


def _escaped(text: str) -> str:
    """Text as it may stand in a literal or in a character class."""
    return "".join(f"\\x{ord(c):02x}" if c in '"\\[]^-\x7f' or c < " " else c for c in text)
