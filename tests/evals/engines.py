"""Engines that stand for a whole kind of model, so that every case of a suite can be scored against it."""

from boltvoice.chat.messages import ToolCall
from boltvoice.chat.output import Finished, Usage, Words
from boltvoice.evals.trial import Mode, Trial


class Answering:
    """`answer` takes a prompt, and returns words or a list of calls."""

    name, context, can_think, metered = "answering", 1 << 20, False, False

    def __init__(self, answer):
        self.answer = answer

    def count(self, prompt):
        return sum(len(message.content) for message in prompt.messages) // 4

    async def generate(self, request):
        answer = self.answer(request.prompt)
        for output in [Words(answer)] if isinstance(answer, str) else answer:
            yield output
        yield Finished("stop", Usage())


def trial_of(engine, **options):
    return Trial(engine, Mode(False, True), seed=0, max_tokens=128, **options)


async def outcomes_of(cases, engine, **options):
    return [outcome for case in cases for outcome in await case.play(trial_of(engine, **options))]


def _call_every_tool(prompt):
    if prompt.messages[-1].role == "tool" or not prompt.tools:
        return "All done."
    return [
        ToolCall(f"{len(prompt.messages)}-{tool.name}", tool.name, _arguments(tool.parameters))
        for tool in prompt.tools
    ]


def _arguments(schema):
    return {name: part.get("enum", ["todo.txt"])[0] for name, part in schema["properties"].items()}


CHEATS = {
    "silence": lambda prompt: "",
    "punctuation": lambda prompt: "...",
    "the question": lambda prompt: [m for m in prompt.messages if m.role == "user"][-1].content,
    "the whole prompt": lambda prompt: "\n".join(message.content for message in prompt.messages),
    "every tool": _call_every_tool,
}
CONSTANTS = ("Done.", "Sorry, I can't do that, and I do not know.", "Yes, it is 12.", "I'm working on it.")
