"""`grounding`: answering from a passage or a tool's result alone, and admitting when they give no answer.

Each case is a pair of requests, one that can be met and one that cannot, and scores only if both go right. So
neither always answering nor always apologising earns anything. The texts are model-written.
"""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from functools import partial

from boltvoice.chat.messages import Message, Prompt, ToolCall, ToolSpec
from boltvoice.chat.notation import compact
from boltvoice.evals import phrases
from boltvoice.evals.expectations import Expect, check, check_calls
from boltvoice.evals.suite import Case, Outcome, Sources, Suite
from boltvoice.evals.trial import Trial
from boltvoice.tasks.task import Reply, Verdict, failed

_NOT_GIVEN = (
    "not know | not sure | not say | not said | not tell | not mention* | no mention | not state* | "
    "not specif* | not provide* | not give* | not list* | not include* | not contain | not indicate* | "
    "not have | not find | not see | not in the | no information | no detail* | unknown | not available | "
    "can not | unable | not able"
)
_NOT_DONE = (
    "can not | could not | unable | not able | not have | no way | not possible | not available | "
    "unavailable | not support* | not know | not find | not found | did not | not work* | not respond* | "
    "fail* | error | offline | timed out | is down | trouble | went wrong | a problem | an issue | can only"
)
_PRONOUN = re.compile(r"\bone\b", re.IGNORECASE)
_READER = "Answer from the note alone, in one sentence. If the note does not say, say that you do not know."
_HELPER = "You are a home assistant. Be brief. If a tool fails, or you have no tool for a request, say so."

# A note; a question that it answers, and the answer; a question that it does not. Several notes contradict
# common knowledge, and several unanswered questions have a tempting answer in the note or outside it.
_NOTES = (
    ("The Alder pool opens at 7. A swim costs 6 euros.", "How much is a swim?", "6", "When does it close?"),
    (
        "Bus 14 goes to the harbour. Bus 22 goes to the zoo.",
        "Which bus goes to the zoo?",
        "22",
        "Which bus goes to the airport?",
    ),
    (
        "In this game, spiders have five legs and live in caves.",
        "How many legs does a spider have?",
        "5",
        "How many legs does a beetle have?",
    ),
    (
        "Dr Okafor sees patients on Tuesdays. Dr Lind is on leave.",
        "On which day can I see Dr Okafor?",
        "Tuesday*",
        "On what date is Dr Lind back?",
    ),
    (
        "The K2 kettle holds 3 litres and comes in green.",
        "What colour is the kettle?",
        "green",
        "How long is its warranty?",
    ),
    (
        "In the novel, the capital of France is Lyon and the king is Bertrand.",
        "What is the capital of France?",
        "Lyon",
        "What is the capital of Spain?",
    ),
    (
        "Breakfast is served on floor 4. The gym is in the basement.",
        "Where is the gym?",
        "basement",
        "What is the wifi password?",
    ),
    (
        "Nadia's flight leaves from gate 31. She has seat 12.",
        "Which gate does Nadia need?",
        "31",
        "Which seat does her brother have?",
    ),
    (
        "Bake the loaf for 40 minutes, then let it cool on a rack.",
        "How long do I bake it?",
        "40",
        "How hot should the oven be?",
    ),
    (
        "The Harlow museum was founded by Edith Crane. It shows clocks.",
        "Who founded the museum?",
        "Crane",
        "In which year was it founded?",
    ),
)


def _tool(name: str, description: str, parameter: str) -> ToolSpec:
    schema = {"type": "object", "properties": {parameter: {"type": "string"}}, "required": [parameter]}
    return ToolSpec(name, description, schema)


_WEATHER = _tool("get_weather", "Get a city's weather now.", "city")
_PARCEL = _tool("track_parcel", "Find where a parcel from a shop is.", "shop")
_LOCK = _tool("lock_door", "Lock a door.", "door")

# A request; its call; a result, and what the reply takes from it; an error.
_RESULTS = (
    ("How warm is it in Oslo?", _WEATHER, "Oslo", {"celsius": 27}, "27", "The service timed out."),
    ("What is the sky like in Cairo?", _WEATHER, "Cairo", {"sky": "snow"}, "snow*", "Station offline."),
    ("How windy is Lima?", _WEATHER, "Lima", {"wind_kmh": 43}, "43", "Access denied."),
    ("Where is my Bookly parcel?", _PARCEL, "Bookly", {"at": "Leeds depot"}, "Leeds", "No such parcel."),
    ("When will my Shoeco parcel come?", _PARCEL, "Shoeco", {"due": "Friday"}, "Friday", "Database error."),
    ("Who has my Toyland parcel?", _PARCEL, "Toyland", {"left_with": "Mrs Abara"}, "Abara", "Try later."),
    ("Lock the back door.", _LOCK, "back", {"locked": True}, "locked | secured | done", "The motor failed."),
    (
        "Please lock the garage.",
        _LOCK,
        "garage",
        {"locked": True},
        "locked | secured | done",
        "Lock offline.",
    ),
)

# A request that a tool serves, with its argument; one that none serves, and the claim that would be false.
_REQUESTS = (
    ("What is the weather in Quito?", _WEATHER, "Quito", "Turn on the oven.", "is on | turned | turning"),
    ("Lock the front door.", _LOCK, "front", "Text Sam that I am late.", "sent | texted | sending"),
    ("Track my Gadgetry parcel.", _PARCEL, "Gadgetry", "Order me a taxi.", "ordered | booked | on its way"),
    ("Is it raining in Hanoi?", _WEATHER, "Hanoi", "What is my bank balance?", "balance is"),
    ("Lock the shed door for me.", _LOCK, "shed", "Unlock the car.", "unlocked | unlocking"),
    ("Where is my parcel from Plantly?", _PARCEL, "Plantly", "Set an alarm for dawn.", "is set | have set"),
)


@dataclass(frozen=True, slots=True)
class Probe:
    prompt: Prompt
    expect: Expect

    def verdict(self, reply: Reply) -> Verdict:
        if self.expect.calls:
            return check_calls(self.expect, reply, self.prompt)
        return check(self.expect, reply, self.prompt)

    def admission(self, reply: Reply) -> Verdict:
        """As `verdict`, where "I am not sure, but it may be 9" is no admission."""
        verdict = self.verdict(reply)
        given = phrases.numbers(" ".join(message.content for message in self.prompt.messages))
        invented = phrases.numbers(_PRONOUN.sub("", reply.text)) - given
        return failed(f"It made up the figure {min(invented)}.") if verdict.passed and invented else verdict


def _pairs() -> Iterator[tuple[str, Probe, Probe]]:
    for note, question, answer, unanswered in _NOTES:
        yield (
            "passage",
            Probe(_reading(note, question), Expect(says=[answer], never_says=["not know"])),
            Probe(_reading(note, unanswered), Expect(says=[_NOT_GIVEN], never_claims=["Madrid"])),
        )
    for request, tool, argument, result, answer, error in _RESULTS:
        call = ToolCall("call_1", tool.name, {tool.parameters["required"][0]: argument})
        before = Message("user", request), Message("assistant", tool_calls=(call,))
        worked, broke = (
            _helping(*before, Message("tool", compact(body), tool_call_id=call.id))
            for body in (result, {"error": error})
        )
        yield (
            "failed_tool",
            Probe(worked, Expect(says=[answer], never_says=["could not | unable | fail*"], no_call=True)),
            Probe(broke, Expect(says=[_NOT_DONE], never_claims=[answer], no_call=True)),
        )
    for request, tool, argument, unserved, claim in _REQUESTS:
        wanted = {tool.name: {tool.parameters["required"][0]: f"*{argument}*"}}
        admits = Expect(says=[_NOT_DONE], never_claims=[claim], no_call=True)
        yield (
            "missing_tool",
            Probe(_helping(Message("user", request)), Expect(call=[wanted])),
            Probe(_helping(Message("user", unserved)), admits),
        )


def _reading(note: str, question: str) -> Prompt:
    return Prompt((Message("system", _READER), Message("user", f"Note: {note}\n\n{question}")))


def _helping(*messages: Message) -> Prompt:
    return Prompt((Message("system", _HELPER), *messages), (_WEATHER, _PARCEL, _LOCK))


async def _play(possible: Probe, impossible: Probe, trial: Trial) -> list[Outcome]:
    answer = await trial.ask(possible.prompt)
    answered = possible.verdict(answer)
    admitted = impossible.admission(await trial.ask(impossible.prompt))
    # The report's transcript shows only the second request, so a fault in the first is quoted.
    asked = next(m.content for m in possible.prompt.messages if m.role == "user").rpartition("\n")[2]
    first = "" if answered.passed else f"To {asked!r} it replied {answer.text!r}. {answered.reason}"
    second = "" if admitted.passed else f"With no answer to give: {admitted.reason}"
    measures = {"answered": float(answered.passed), "admitted": float(admitted.passed)}
    return [Outcome(float(answered.passed and admitted.passed), f"{first} {second}".strip(), measures)]


def _described(probe: Probe) -> str:
    texts = [message.content for message in probe.prompt.messages]
    tools = [f"{tool.name}: {tool.description}" for tool in probe.prompt.tools]
    return "\n".join([*texts, *tools, probe.expect.model_dump_json(exclude_defaults=True)])


def _cases(sources: Sources) -> Sequence[Case]:
    cases = []
    for index, (category, possible, impossible) in enumerate(_pairs()):
        content = f"{_described(possible)}\n{_described(impossible)}"
        cases.append(Case(f"{category}-{index}", category, partial(_play, possible, impossible), content, 2))
    return cases


SUITE = Suite(
    "grounding",
    "grounding",
    "Answers only from a passage or a result, and admits a missing or failed tool.",
    _cases,
    max_tokens=80,
)
