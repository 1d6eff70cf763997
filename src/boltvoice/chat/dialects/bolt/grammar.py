"""GBNF grammars for Bolt's output, and the parts of a tool call that they force."""

from boltvoice.chat.dialect import Constraint, Grammar, Shortcut, TokenId
from boltvoice.chat.dialects.bolt import tokens
from boltvoice.chat.dialects.bolt.tokens import CALL, CALL_END, MARKUP
from boltvoice.chat.grammar.calls import HEAD_REACH, CallSyntax, unwritten
from boltvoice.chat.grammar.gbnf import Rules
from boltvoice.chat.grammar.values import takes_nothing
from boltvoice.chat.schema import object_schema

_SYNTAX = CallSyntax(MARKUP, tokens.NOTATION, after_name="", before_arguments="")
_CALL_WORD = "call:"


def grammar(
    constraint: Constraint, token_id: TokenId, *, may_think: bool = False, in_thought: bool = False
) -> Grammar | None:
    rules = Rules(token_id)
    if constraint.schema is not None:
        reply = _SYNTAX.json_reply(rules, constraint.schema)
    elif constraint.calls == "none":
        return Grammar(rules.source(_SYNTAX.no_call(rules, constraint.tools)))
    elif constraint.calls == "required":
        reply = _calls(rules, constraint)
    else:
        return Grammar(rules.source(_calls(rules, constraint)), trigger=CALL) if constraint.tools else None

    if in_thought or may_think:
        thought = f"{rules.text_without(MARKUP.markers)} {rules.exactly(tokens.CHANNEL_END)}"
        reply = (
            f"{thought} {reply}" if in_thought else f"({rules.exactly(*tokens.THOUGHT)} {thought})? {reply}"
        )
    return Grammar(rules.source(reply))


def shortcut(output: str, constraint: Constraint, token_id: TokenId) -> Shortcut | None:
    opener = output.rfind(CALL.token, -HEAD_REACH)
    if opener < 0 or constraint.schema is not None or constraint.calls == "none" or not constraint.tools:
        return None
    written = output[opener + len(CALL.token) :]
    tool = _SYNTAX.only_match(written[len(_CALL_WORD) :], constraint.tools)
    complete = tool is not None and takes_nothing(object_schema(tool.parameters))
    head = () if tool is None else (tool.name, "{}", CALL_END) if complete else _SYNTAX.head(tool)
    forced = unwritten((_CALL_WORD, *head), written)
    if not forced:
        return None
    if complete and not constraint.parallel:
        return Shortcut(forced, None)

    rules = Rules(token_id)
    rest = _further_calls(rules, constraint)
    if not complete:
        call = _SYNTAX.after_head(rules, tool) if tool else _SYNTAX.any_call(rules, constraint.tools)
        rest = f"{call} {rules.exactly(CALL_END)} {rest}"
    return Shortcut(forced, Grammar(rules.source(rest)))


def _calls(rules: Rules, constraint: Constraint) -> str:
    return _call(rules, constraint) + ("+" if constraint.parallel else "")


def _further_calls(rules: Rules, constraint: Constraint) -> str:
    return _call(rules, constraint) + "*" if constraint.parallel else ""


def _call(rules: Rules, constraint: Constraint) -> str:
    call = _SYNTAX.any_call(rules, constraint.tools)
    return rules.rule(f"{rules.exactly(CALL, _CALL_WORD)} {call} {rules.exactly(CALL_END)}")
