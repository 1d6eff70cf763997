"""GBNF grammars for SmolLM2's output, and the parts of a tool call that they force."""

import re
from collections.abc import Sequence

from boltvoice.chat.dialect import Constraint, Grammar, Shortcut, TokenId, spell
from boltvoice.chat.dialects.smollm.tokens import CALLS, CALLS_END, MARKUP
from boltvoice.chat.grammar.calls import HEAD_REACH, CallSyntax, unwritten
from boltvoice.chat.grammar.gbnf import Rules
from boltvoice.chat.grammar.values import takes_nothing
from boltvoice.chat.messages import ToolSpec
from boltvoice.chat.notation import JSON
from boltvoice.chat.schema import object_schema

_SYNTAX = CallSyntax(MARKUP, JSON, after_name='", "arguments":', before_arguments=" ")
_FIRST, _NEXT, _END = CALLS + '[{"name": "', ', {"name": "', "]" + CALLS_END

# llama.cpp fails a request if the token that completes a trigger runs on against the grammar, as the
# ">\n" of a whole opener could. The underscore is a token by itself.
_TRIGGER = "<tool_"
_STRING_OR_BRACKET = re.compile(r'"(?:\\.|[^"\\])*+"?|[\[\]{}]')


def grammar(
    constraint: Constraint, token_id: TokenId, *, may_think: bool = False, in_thought: bool = False
) -> Grammar | None:
    rules = Rules(token_id)
    if constraint.schema is not None:
        return Grammar(rules.source(_SYNTAX.json_reply(rules, constraint.schema)))
    if constraint.calls == "none":
        return Grammar(rules.source(_SYNTAX.no_call(rules, constraint.tools)))
    if constraint.calls == "auto" and not constraint.tools:
        return None
    calls = (
        f"{rules.exactly(_FIRST)} {_SYNTAX.any_call(rules, constraint.tools)} {_ending(rules, constraint)}"
    )
    return Grammar(rules.source(calls), trigger=_TRIGGER if constraint.calls == "auto" else None)


def shortcut(output: str, constraint: Constraint, token_id: TokenId) -> Shortcut | None:
    if constraint.schema is not None or constraint.calls == "none" or not constraint.tools:
        return None
    if (
        not _may_be_at_a_boundary(output[-HEAD_REACH:], constraint.tools)
        or (opener := output.find(_TRIGGER)) < 0
    ):
        return None
    calls = output[opener:]
    last_call_end = _last_call_end(calls)
    lead, written = (_NEXT, calls[last_call_end:]) if last_call_end else (_FIRST, calls)
    if last_call_end and (written.startswith("]") or not constraint.parallel):
        forced = unwritten((_END,), written)
        return Shortcut(forced, None) if forced else None
    if not written:
        return None

    tool = _SYNTAX.only_match(written[len(lead) :], constraint.tools)
    if tool and not constraint.parallel and takes_nothing(object_schema(tool.parameters)):
        forced = unwritten((lead, *_SYNTAX.head(tool), " {}}", _END), written)
        return Shortcut(forced, None) if forced else None
    forced = unwritten((lead, *(_SYNTAX.head(tool) if tool else ())), written)
    if not forced:
        return None
    rules = Rules(token_id)
    call = _SYNTAX.after_head(rules, tool) if tool else _SYNTAX.any_call(rules, constraint.tools)
    return Shortcut(forced, Grammar(rules.source(f"{call} {_ending(rules, constraint)}")))


def _ending(rules: Rules, constraint: Constraint) -> str:
    """Return the text that follows the arguments of a call."""
    further = f'({rules.exactly(_NEXT)} {_SYNTAX.any_call(rules, constraint.tools)} "}}")*'
    return f'"}}" {further if constraint.parallel else ""} {rules.exactly(_END)}'


def _may_be_at_a_boundary(recent: str, tools: Sequence[ToolSpec]) -> bool:
    """Check only the end of the text, to avoid a full scan after nearly every token."""
    opener, brace = recent.rfind(_TRIGGER), recent.rfind("}")
    if max(opener, brace) < 0:
        return False
    lead, tail = (_FIRST, recent[opener:]) if opener > brace else (_NEXT, recent[brace + 1 :])
    if lead.startswith(tail) or _END.startswith(tail):
        return True
    tool = _SYNTAX.only_match(tail[len(lead) :], tools) if tail.startswith(lead) else None
    return tool is not None and len(tail) <= len(lead + spell(_SYNTAX.head(tool)) + " {}")


def _last_call_end(calls: str) -> int:
    """Return where the last complete call of the list ends, or 0 if none is complete."""
    depth = end = 0
    for piece in _STRING_OR_BRACKET.finditer(calls):
        depth += (piece[0] in ("[", "{")) - (piece[0] in ("]", "}"))
        if piece[0] == "}" and depth == 1:
            end = piece.end()
    return end
