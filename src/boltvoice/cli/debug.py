"""`boltvoice debug`: the prompt format and the speech chunker, one JSON line in and one out."""

import json
from collections.abc import Callable
from typing import Annotated, Any

import typer

from boltvoice.cli.terminal import show_json
from boltvoice.errors import InputError

debug = typer.Typer(
    help="Show how text is rendered, parsed and spoken, with no model. Unstable.",
    no_args_is_help=True,
    rich_markup_mode=None,
)


@debug.command()
def prompt() -> None:
    """Render Bolt's prompt for each line {"request": {"messages": ...}} on standard input."""
    from boltvoice.chat.dialect import spell
    from boltvoice.chat.dialects import BOLT
    from boltvoice.chat.wire import prompt_from_wire, required

    def answer(line: dict[str, Any]) -> object:
        request = line if "messages" in line else required(line, "request", dict)
        return {"prompt": spell(BOLT.render(prompt_from_wire(request)).segments)}

    _answer_lines(answer)


@debug.command()
def parse() -> None:
    """Read Bolt's output in each line {"output": ..., "tools": ..., "starts_in_thought": ...}."""
    from boltvoice.chat.dialects import BOLT
    from boltvoice.chat.wire import optional, parsed_to_wire, required, tools_from_wire

    def answer(line: dict[str, Any]) -> object:
        tools = tools_from_wire(optional(line, "tools", []))
        parser = BOLT.parser(tools, starts_in_thought=optional(line, "starts_in_thought", False))
        return parsed_to_wire([*parser.feed(required(line, "output", str)), *parser.finish()])

    _answer_lines(answer)


@debug.command()
def speech(
    language: Annotated[str, typer.Option(help='For lines that have no "language" of their own.')] = "en",
) -> None:
    """Cut the reply in each line {"text": ...} into the chunks that would be spoken."""
    from boltvoice.chat.wire import optional, required
    from boltvoice.speech.text.chunker import chunks

    def answer(line: dict[str, Any]) -> object:
        spoken = chunks(required(line, "text", str), language=optional(line, "language", language))
        return {"chunks": [chunk.text for chunk in spoken]}

    _answer_lines(answer)


def _answer_lines(answer: Callable[[dict[str, Any]], object]) -> None:
    from boltvoice.cli.keyboard import input_lines

    for number, text in enumerate(input_lines(), start=1):
        if not text:
            continue
        try:
            show_json(answer(_json_object(text)))
        except InputError as error:
            raise InputError(f"Line {number}: {error}") from None


def _json_object(text: str) -> dict[str, Any]:
    try:
        line = json.loads(text)
    except (ValueError, RecursionError):
        line = None
    if not isinstance(line, dict):
        raise InputError("This is not a JSON object. Send one object on each line.")
    return line
