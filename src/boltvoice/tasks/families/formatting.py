"""Laying out given items as asked. Both the layout and the items are checked."""

import re
from collections.abc import Callable, Sequence
from difflib import SequenceMatcher

from boltvoice.chat.messages import Message, Prompt
from boltvoice.tasks.checks import Check, mentions, text_verifier
from boltvoice.tasks.task import Verifier
from boltvoice.tasks.templates import Draw

_LAYOUTS: dict[str, Callable[[Sequence[str], str], list[str]]] = {
    "bullets": lambda items, _: [f"- {item}" for item in items],
    "numbered": lambda items, _: [f"{number}. {item}" for number, item in enumerate(items, 1)],
    "separator": lambda items, _: ["; ".join(items)],
    "heading": lambda items, title: [f"# {title}", *(f"- {item}" for item in items)],
    "lines": lambda items, _: list(items),
    "bold": lambda items, _: [f"**{item}**" for item in items],
}
KINDS = ("bullets", "numbered", "separator", "heading", "bullets", "numbered", "lines", "bold")


def make(kind: str, _: Draw, draw: Draw) -> tuple[Prompt, Verifier]:
    pool = draw.random.choice(("food", "thing", "city", "person"))
    items, title = draw.some(f"values.{pool}", draw.random.randint(3, 4)), draw.value("title")
    layout = draw.say(f"formatting.{kind}", title=title)
    request = draw.say("formatting.request", items=", ".join(items), layout=layout)
    prompt = Prompt((Message("system", draw.say("personas.plain")), Message("user", request)))
    wanted = "\n".join(_LAYOUTS[kind](items, title))

    laid_out = Check("Its layout is wrong.", lambda text: _likeness(_skeleton(wanted), _skeleton(text)))
    exact = Check(f"It should be {wanted!r}.", lambda text: _likeness(_bare(wanted), _bare(text)))
    return prompt, text_verifier(prompt, laid_out, exact, mentions(*items))


def _likeness(wanted: str, text: str) -> float:
    return SequenceMatcher(None, wanted, text[:2000], autojunk=False).ratio() ** 2


def _skeleton(text: str) -> str:
    return re.sub(r"[^\W\d]+", "x", _bare(text))


def _bare(text: str) -> str:
    """Normalize away case, blank lines, spaces and a full stop at the end of a line."""
    lines = ("".join(line.casefold().split()).removesuffix(".") for line in text.splitlines())
    return "\n".join(filter(None, lines))
