"""The prompt format of SmolLM2-Instruct, whose own template knows nothing of tools."""

from collections.abc import Sequence

from boltvoice.chat.dialect import Control, Parser, Sampling, Segment
from boltvoice.chat.dialects.smollm import grammar as _grammar
from boltvoice.chat.dialects.smollm import render as _render
from boltvoice.chat.dialects.smollm import tokens
from boltvoice.chat.messages import ToolSpec
from boltvoice.chat.parsing.stream import StreamParser


class SmolLM:
    name = "smollm"
    sampling = Sampling(temperature=0.0)
    stop_tokens: tuple[Control, ...] = tokens.STOPS
    end_of_thought: tuple[Segment, ...] = ()

    render = staticmethod(_render.render)
    write_calls = staticmethod(_render.write_calls)
    grammar = staticmethod(_grammar.grammar)
    shortcut = staticmethod(_grammar.shortcut)

    def parser(self, tools: Sequence[ToolSpec], *, starts_in_thought: bool = False) -> Parser:
        return StreamParser(tokens.MARKUP, tools)
