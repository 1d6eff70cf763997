"""The prompt format of Nemotron 3.5 Bolt, which is Gemma 4's with a conversational mode."""

from collections.abc import Sequence

from boltvoice.chat.dialect import Control, Parser, Sampling, Segment
from boltvoice.chat.dialects.bolt import grammar as _grammar
from boltvoice.chat.dialects.bolt import render as _render
from boltvoice.chat.dialects.bolt import tokens
from boltvoice.chat.messages import ToolSpec
from boltvoice.chat.parsing.stream import StreamParser


class Bolt:
    name = "bolt"
    sampling = Sampling(temperature=1.0, top_p=0.95, top_k=64)
    stop_tokens: tuple[Control, ...] = tokens.STOPS
    end_of_thought: tuple[Segment, ...] = tokens.THOUGHT_END

    render = staticmethod(_render.render)
    write_calls = staticmethod(_render.write_calls)
    grammar = staticmethod(_grammar.grammar)
    shortcut = staticmethod(_grammar.shortcut)

    def parser(self, tools: Sequence[ToolSpec], *, starts_in_thought: bool = False) -> Parser:
        return StreamParser(tokens.MARKUP, tools, starts_in_thought=starts_in_thought)
