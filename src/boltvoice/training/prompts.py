"""What a model is asked for its rollouts: the bundled tasks and small talk, or a user's conversations."""

import random
from dataclasses import replace
from itertools import chain, islice, zip_longest
from pathlib import Path

from boltvoice.chat.messages import Prompt
from boltvoice.chat.wire import prompt_from_wire
from boltvoice.errors import InputError
from boltvoice.tasks.task import Split
from boltvoice.textfiles import read_jsonl

_HELD_OUT_SHARE = 10


def bundled_prompts(split: Split, count: int, seed: int = 0) -> list[Prompt]:
    """Small talk and tasks by turns, the tasks from each family in turn."""
    from boltvoice.tasks import families, smalltalk

    each = -(-count // (2 * len(families.FAMILIES)))
    by_family = (families.generate(family, split, each, seed) for family in families.FAMILIES)
    tasks = [task.prompt for task in chain.from_iterable(zip(*by_family, strict=False))]
    talk = smalltalk.conversations(split, -(-count // 2), seed)
    return list(islice(filter(None, chain.from_iterable(zip_longest(talk, tasks))), count))


def read_prompts(path: Path, split: Split, count: int | None = None, seed: int = 0) -> list[Prompt]:
    """Return every point at which the assistant speaks, in JSON Lines such as `conversations export` prints.

    A tenth of the conversations, and at least one, are held out whole. `count` is a random choice of them.
    """
    conversations = []
    for number, row in read_jsonl(path):
        try:
            conversations.append(_turns(prompt_from_wire(row)))
        except InputError as error:
            raise InputError(f"{path}, line {number}: {error}") from None
    if len(conversations := [turns for turns in conversations if turns]) < 2:
        raise InputError(
            f"{path} needs at least two conversations in which a user speaks, so that one can be held out. "
            "Write it with: boltvoice conversations export"
        )
    chance = random.Random(seed)
    chance.shuffle(conversations)
    cut = max(len(conversations) // _HELD_OUT_SHARE, 1)
    prompts = list(chain.from_iterable(conversations[:cut] if split == "held_out" else conversations[cut:]))
    chance.shuffle(prompts)
    return prompts[:count]


def choose_prompts(path: Path | None, split: Split, count: int, seed: int = 0) -> list[Prompt]:
    """At most `count` prompts: from the file if there is one, and otherwise the bundled ones."""
    return read_prompts(path, split, count, seed) if path else bundled_prompts(split, count, seed)


def _turns(whole: Prompt) -> list[Prompt]:
    roles = [message.role for message in whole.messages]
    ends = (
        at + 1
        for at, (role, following) in enumerate(zip(roles, [*roles[1:], "assistant"], strict=True))
        if role in ("user", "tool") and following == "assistant"
    )
    return [replace(whole, messages=whole.messages[:end]) for end in ends]
