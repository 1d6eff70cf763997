"""When to call a tool, which one, and what to say when no call is due."""

from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from boltvoice.chat.messages import Message, Prompt, ToolCall, ToolSpec
from boltvoice.tasks.calls import call_verifier
from boltvoice.tasks.checks import matches, text_verifier
from boltvoice.tasks.task import Verifier
from boltvoice.tasks.templates import Draw
from boltvoice.tasks.tool_results import BAD_NEWS, BRIEF, NO_BAD_NEWS, NOT_DONE, NOT_WAITING, after_call

CALLING_KINDS = ("call", "follow_up")
# Each four share a setting, and set turns that need a call against turns that need none.
KINDS = (
    *("call", "small_talk", "call", "result"),
    *("call", "unsupported", "follow_up", "update"),
    *("call", "small_talk", "call", "pending"),
    *("call", "missing_argument", "follow_up", "result"),
    *("call", "small_talk", "unsupported", "failure"),
)


def make(kind: str, setting: Draw, draw: Draw) -> tuple[Prompt, Verifier]:
    quick, slow = setting.one("tools.quick"), setting.one("tools.slow")
    system = Message("system", setting.say("personas.desk"))
    tools = tuple(_spec(entry, entry is slow) for entry in setting.random.sample([quick, slow], 2))
    conversational = setting.random.random() < 0.5

    def asking(*turns: str) -> Prompt:
        spoken = (Message("assistant" if at % 2 else "user", text) for at, text in enumerate(turns))
        return Prompt((system, *spoken), tools, conversational=conversational)

    if kind == "small_talk":
        return small_talk(asking(), draw)
    if kind == "unsupported":
        other = draw.random.choice([entry for entry in draw.every("tools.quick") if entry is not quick])
        prompt = asking(_request(other, draw)[0])
        declines = matches(BAD_NEWS, "It should say that it cannot do that.")
        return prompt, text_verifier(prompt, declines, NOT_WAITING, BRIEF)

    entry = draw.random.choice([quick, slow])
    entry = {"result": quick, "pending": slow, "update": slow, "failure": slow}.get(kind, entry)
    request, call = _request(entry, draw)
    if kind == "call":
        return asking(request), call_verifier(call)
    if kind == "follow_up":
        question = draw.say("follow_up.question", argument=entry["argument"])
        answer = draw.say("follow_up.answer", value=call.arguments[entry["argument"]])
        return asking(entry["vague"], question, answer), call_verifier(call)
    if kind == "missing_argument":
        prompt = asking(entry["vague"])
        asks = matches(rf"\b(which|what|where|who|{entry['argument']})\b[^.!]*\?", "It should ask for it.")
        return prompt, text_verifier(prompt, asks, NOT_DONE, NOT_WAITING, BRIEF)
    return after_call(kind, asking(request), call, draw, entry.get("unit", ""))


def small_talk(setting: Prompt, draw: Draw) -> tuple[Prompt, Verifier]:
    """Return a greeting, thanks or a goodbye, which is answered in kind."""
    manner = draw.random.choice(list(_ANSWERS))
    prompt = replace(setting, messages=(*setting.messages, Message("user", draw.say(f"small_talk.{manner}"))))
    in_kind = matches(rf"\b({_ANSWERS[manner]})\b", f"It should answer the {manner} in kind.")
    return prompt, text_verifier(prompt, in_kind, NO_BAD_NEWS, NOT_WAITING, BRIEF)


_ANSWERS = {
    "greeting": "hello|hi|hey|good|greetings|welcome|fine|well|great|help|assist",
    "thanks": "welcome|pleasure|glad|happy|any ?time|no problem|of course|not at all|thanks?",
    "farewell": "(good)?bye|see you|take care|have a|good ?night|farewell|you too|later|welcome|thanks?",
}


def _spec(entry: Mapping[str, Any], background: bool) -> ToolSpec:
    properties = {entry["argument"]: {"type": "string"}}
    parameters = {"type": "object", "properties": properties, "required": list(properties)}
    return ToolSpec(entry["name"], entry["does"], parameters, background)


def _request(entry: Mapping[str, Any], draw: Draw) -> tuple[str, ToolCall]:
    value = draw.value(entry["value"])
    call = ToolCall("call_1", entry["name"], {entry["argument"]: value})
    return draw.random.choice(entry["requests"]).format(value), call
