"""The target's replies, kept on disk as they come: they cost more than the training does."""

import hashlib
import json
import time
from collections.abc import Sequence
from pathlib import Path

from boltvoice.chat.messages import Prompt
from boltvoice.errors import InputError
from boltvoice.models.files import building
from boltvoice.textfiles import read_jsonl
from boltvoice.training.drafter.recipe import Recipe
from boltvoice.training.rollouts import Ids, Rollout, encode, roll_out, running, usual_slots

_VERSION = 1
_SECONDS_A_FILE = 60


async def gather(model: str, prompts: Sequence[Prompt], recipe: Recipe, folder: Path) -> list[Rollout]:
    """Return a rollout for each distinct prompt, in order of tokens.

    Those that `folder` has are not made again.
    """
    known = stored(folder)
    unsaved: list[Rollout] = []
    saved_at = time.monotonic()

    def keep(_: int, rollout: Rollout) -> None:
        known[rollout.prompt] = rollout
        unsaved.append(rollout)
        if time.monotonic() - saved_at >= _SECONDS_A_FILE:
            save()

    def save() -> None:
        nonlocal saved_at
        if rows := [{"version": _VERSION, "prompt": each.prompt, "reply": each.reply} for each in unsaved]:
            text = "".join(json.dumps(row, separators=(",", ":")) + "\n" for row in rows).encode()
            name = f"{hashlib.sha256(text).hexdigest()[:16]}.jsonl"
            with building(folder / name, needs_bytes=len(text)) as temporary:
                temporary.write_bytes(text)
        unsaved.clear()
        saved_at = time.monotonic()

    async with running(model, context=recipe.context, slots=min(len(prompts), usual_slots())) as engine:
        wanted = sorted(set(encode(engine, prompts, room=recipe.max_tokens)))
        missing = [prompt for prompt in wanted if prompt not in known]
        try:
            await roll_out(engine, missing, keep, max_tokens=recipe.max_tokens, seed=recipe.seed)
        finally:
            save()
    return [known[prompt] for prompt in wanted]


def stored(folder: Path) -> dict[Ids, Rollout]:
    known = {}
    for path in sorted(folder.glob("[!.]*.jsonl")):
        for number, row in read_jsonl(path):
            prompt, reply = row.get("prompt"), row.get("reply")
            if row.get("version") != _VERSION or not (_is_ids(prompt) and _is_ids(reply)):
                raise InputError(f"{path}, line {number}: this is not a rollout. Delete the file.")
            known[tuple(row["prompt"])] = Rollout(tuple(row["prompt"]), tuple(row["reply"]))
    return known


def _is_ids(value: object) -> bool:
    return isinstance(value, list) and all(type(token) is int and token >= 0 for token in value)
