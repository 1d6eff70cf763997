"""Tasks for the turn after a tool call: reporting its result, its pending status, or a late update."""

import re
from dataclasses import replace

from boltvoice.chat.messages import TOOL_UPDATE, Message, Prompt, ToolCall
from boltvoice.chat.notation import compact
from boltvoice.tasks.checks import Check, at_least, at_most, avoids, matches, mentions, text_verifier
from boltvoice.tasks.task import Verifier
from boltvoice.tasks.templates import Draw

BRIEF = at_most(40)
# "Sorry" by itself is none: "Sorry for the wait, it worked."
BAD_NEWS = (
    r"\b(unable|cannot|(can|could|did|was)(n?'t| not)|(do|does)(n't| not) (have|know|offer)|fail(ed|ure)|"
    r"not (able|possible|available|something|successful)|unavailable|unsuccessful|afraid not)\b"
)
UNDER_WAY = (
    r"\b(working on|in progress|under ?way|pending|processing|a moment|one moment|hold on|"
    r"let you know|shortly|i'm on it|(have|'ve) started)\b"
)
_DONE = r"\b(done|completed?|confirmed|finished|successful(ly)?|all set|(has|have) been|it is \d+)\b"
_DENIED_OR_TO_COME = re.compile(
    r"(\bnot|n['’]t|\b(unable|when|once|until|as soon as))\b[^.,;!?]*", re.IGNORECASE
)

NO_BAD_NEWS = avoids(rf"{BAD_NEWS}|\bsorry\b", "It should not refuse or apologise.")
NOT_WAITING = avoids(UNDER_WAY, "It should not say that work is under way.")
NOT_DONE = Check(
    "It should not claim that the work is done.",
    lambda text: not re.search(_DONE, _DENIED_OR_TO_COME.sub("", text), re.IGNORECASE),
)
SPEAKABLE = avoids(r"[{}<>_]", "It should not read out markup.")


def after_call(kind: str, asked: Prompt, call: ToolCall, draw: Draw, unit: str) -> tuple[Prompt, Verifier]:
    """Return the turn of that `kind` after `asked` led to `call`. A `result` is a number of `unit`.

    The other kinds are for a background tool: `pending`, then a good `update` or a `failure`.
    """
    task = {"task_id": f"task_{draw.random.randint(1, 9)}"}
    number = draw.value("number")
    answer = {unit: number} if kind == "result" else {"status": "pending", **task}
    messages = [
        Message("assistant", tool_calls=(call,)),
        Message("tool", compact(answer), tool_call_id=call.id),
    ]
    checks: list[Check] = [mentions(str(number)), NO_BAD_NEWS, NOT_WAITING]
    if kind == "pending":
        checks = [matches(UNDER_WAY, "It should say that the work is under way."), NOT_DONE, NO_BAD_NEWS]
    elif kind != "result":
        outcome = {"result": draw.say("updates.done", number=number)}
        if kind == "failure":
            outcome = {"error": draw.say("updates.failed")}
            checks = [matches(BAD_NEWS, "It should say that the work failed."), NOT_DONE, NOT_WAITING]
        update = f"{TOOL_UPDATE} {compact({**task, 'tool': call.name, **outcome})}"
        messages += Message("assistant", draw.say("updates.waiting")), Message("user", update)
    prompt = replace(asked, messages=(*asked.messages, *messages))
    return prompt, text_verifier(prompt, *checks, at_least(3), BRIEF, SPEAKABLE)
