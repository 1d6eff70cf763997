"""What the dialects' tool-call grammars share: a call is a forced head, and then a rule for its rest."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

from boltvoice.chat.dialect import Segment, after, spell
from boltvoice.chat.grammar.gbnf import Rules
from boltvoice.chat.grammar.values import ValueGrammar, forced_start
from boltvoice.chat.messages import Schema, ToolSpec
from boltvoice.chat.notation import JSON, Notation, joined
from boltvoice.chat.parsing.stream import Markup
from boltvoice.chat.schema import object_schema
from boltvoice.errors import InputError

# Restarting a request costs about as much as generating one token.
_SHORTEST_SHORTCUT = 4
_NAME_ENDING = 6
HEAD_REACH = 512
"""Characters. A shortcut is sought after every token, so only this far back from the end of the output."""


@dataclass(frozen=True, slots=True)
class CallSyntax:
    """A call, from its tool's name to the end of its arguments."""

    markup: Markup
    notation: Notation
    after_name: str
    """What follows the name, up to a token boundary."""
    before_arguments: str

    def head(self, tool: ToolSpec) -> tuple[Segment, ...]:
        """Return the text that every call of `tool` begins with."""
        start = forced_start(object_schema(tool.parameters), self.notation)
        return joined((tool.name, self.after_name, *((self.before_arguments, *start) if start else ())))

    def after_head(self, rules: Rules, tool: ToolSpec) -> str:
        schema = object_schema(tool.parameters)
        rest = ValueGrammar(rules, schema, self.notation, self.markup.markers).after_forced_start()
        return (
            rest if forced_start(schema, self.notation) else f"{rules.exactly(self.before_arguments)} {rest}"
        )

    def any_call(self, rules: Rules, tools: Sequence[ToolSpec]) -> str:
        if not tools:
            raise InputError("A tool call is required, but there are no tools. List at least one.")
        return rules.either(
            f"{rules.exactly(*self.head(tool))} {self.after_head(rules, tool)}" for tool in tools
        )

    def only_match(self, written: str, tools: Sequence[ToolSpec]) -> ToolSpec | None:
        """Return the one tool whose call can begin with `written`, if there is just one."""
        starts = ((tool, f"{tool.name}{self.after_name}{self.before_arguments}{{") for tool in tools)
        matches = [tool for tool, start in starts if start.startswith(written) or written.startswith(start)]
        return matches[0] if len(matches) == 1 else None

    def json_reply(self, rules: Rules, schema: Schema) -> str:
        return ValueGrammar(rules, schema, JSON, self.markup.markers, spaced=True).whole()

    def no_call(self, rules: Rules, tools: Sequence[ToolSpec]) -> str:
        """Return a rule for any text in which the parser finds no call, not even a malformed one."""
        return rules.text_without({self.markup.call_open, *self._unmarked_endings(tools)})

    def _unmarked_endings(self, tools: Sequence[ToolSpec]) -> Iterator[str]:
        # Banning the end of a name bans the name, with a far smaller grammar.
        for tool in tools:
            for start in (f"{tool.name}{{", f"{tool.name}(", *self.markup.unmarked(tool.name)):
                yield start[-_NAME_ENDING:]


def unwritten(segments: Sequence[Segment], written: str) -> tuple[Segment, ...]:
    """Return the rest of `segments` after `written`. Empty if they disagree, or too little is left."""
    whole = spell(segments)
    if not whole.startswith(written) or len(whole) - len(written) < _SHORTEST_SHORTCUT:
        return ()
    return joined(after(segments, len(written)))
