"""Open conversation with a character, which only a judge can score."""

from boltvoice.chat.messages import Message, Prompt
from boltvoice.tasks.checks import text_verifier
from boltvoice.tasks.judge import USUAL_PRINCIPLE
from boltvoice.tasks.task import Split, Task
from boltvoice.tasks.templates import Draw

FAMILY = "genrm"


def task(split: Split, index: int, seed: int = 0) -> Task:
    draw = Draw(split, FAMILY, seed, index)
    values = {kind: draw.value(kind) for kind in ("topic", "city", "food", "thing", "person")}
    messages = [Message("system", draw.say("personas.character", **values))]
    if draw.random.random() < 0.3:
        messages += (
            Message("user", draw.say("small_talk.greeting")),
            Message("assistant", draw.say("chat.hello")),
        )
    prompt = Prompt((*messages, Message("user", draw.say("chat.remark", **values))), conversational=True)
    return Task(
        f"{FAMILY}/{split}/{seed}/{index}", FAMILY, "chat", prompt, text_verifier(prompt), USUAL_PRINCIPLE
    )


def conversations(split: Split, count: int, seed: int = 0) -> list[Prompt]:
    return [task(split, index, seed).prompt for index in range(count)]
