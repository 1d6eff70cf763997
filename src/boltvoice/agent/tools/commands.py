"""A command as a tool. No shell reads it, and no value from the model can become an option."""

import asyncio
import contextlib
import json
import os
import re
import shutil
import signal
import sys
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import psutil

from boltvoice.agent.tools.base import Confirm, Tool
from boltvoice.agent.tools.context import ToolContext
from boltvoice.chat.messages import Schema
from boltvoice.errors import BoltvoiceError, InputError
from boltvoice.settings import limits

_PLACEHOLDER = re.compile(r"\{(\w+)\}")
# Many programs take "@file" for a file of options, and some take "+x" for one.
_OPTION_MARKS = ("-", "+", "@", "/") if sys.platform == "win32" else ("-", "+", "@")
_INTERPRETER = re.compile(r"(ba|da|z|k|fi)?sh|cmd|powershell|pwsh|python[\d.]*|node|perl|ruby|osascript")
_CODE_FOLLOWS = re.compile(r"-[a-z]*[ce]|/[ck]|-command|--eval", re.IGNORECASE)


class CommandError(BoltvoiceError):
    """A command ended with a status other than 0."""


@dataclass(frozen=True, kw_only=True, eq=False)
class CommandTool(Tool):
    command: tuple[str, ...]
    cwd: Path

    def check(self, arguments: Mapping[str, Any]) -> Mapping[str, Any]:
        self._filled(super().check(arguments))
        return arguments

    async def run(self, arguments: Mapping[str, Any], context: ToolContext) -> object:
        process = await asyncio.create_subprocess_exec(
            *self._filled(arguments),
            stdin=asyncio.subprocess.DEVNULL,
            stdout=asyncio.subprocess.PIPE,
            stderr=asyncio.subprocess.PIPE,
            cwd=self.cwd,
            start_new_session=True,
        )
        try:
            output, errors = await asyncio.gather(_start_of(process.stdout), _start_of(process.stderr))
            status = await process.wait()
        except BaseException:
            _kill_family(process.pid)
            await process.wait()
            raise
        if status:
            raise CommandError(f"It ended with status {status}. {(errors or output)[-1000:]}".strip())
        return output or "Done."

    def _filled(self, arguments: Mapping[str, Any]) -> list[str]:
        filled = []
        for template in self.command:
            word = _PLACEHOLDER.sub(lambda place: _as_text(arguments.get(place[1], place[0])), template)
            if "\0" in word:
                raise InputError("A value holds a NUL character.")
            if word.lstrip().startswith(_OPTION_MARKS) and (first := _PLACEHOLDER.match(template)):
                raise InputError(f"{first[1]}: it cannot begin with {word.lstrip()[0]!r}.")
            filled.append(word)
        return filled


def command_tool(
    name: str,
    description: str,
    command: Sequence[str | os.PathLike[str]],
    *,
    parameters: Mapping[str, str | Schema] | None = None,
    cwd: str | os.PathLike[str] | None = None,
    background: bool = False,
    confirm: Confirm = False,
    timeout: float = 30.0,
) -> Tool:
    """Make a command into a tool, whose result is what the command prints, read as UTF-8.

    Args:
        command: The program and its arguments. In an argument, `{part}` stands for the parameter `part`.
        parameters: For each, a description if it is a string, or else its JSON Schema. All are required.
            Without this, every `{name}` in the command is a string parameter.
        cwd: The folder to run in, and to find a relative program from. The default is the current one.
        timeout: Seconds after which the command is killed, with whatever it started.

    `background` and `confirm` are those of `@tool`.
    """
    if isinstance(command, str) or not command:
        raise InputError(f'The command of the tool {name} is a list, such as ["./stock.sh", "{{part}}"].')
    program, *templates = (os.fspath(word) for word in command)
    folder = Path(cwd or ".").expanduser().absolute()
    used = [found for template in templates for found in _PLACEHOLDER.findall(template)]
    described = dict.fromkeys(used, "") if parameters is None else parameters
    if unused := [key for key in described if key not in used]:
        raise InputError(f"The command of the tool {name} has no {{{unused[0]}}}. Add it, or drop it.")
    program = _find(program, folder, name)
    _check_places(name, program, templates, described)
    properties = {
        key: {"type": "string", "description": about} if isinstance(about, str) else dict(about)
        for key, about in described.items()
    }
    return CommandTool(
        name=name,
        description=description,
        parameters={
            "type": "object",
            "properties": properties,
            "required": list(properties),
            "additionalProperties": False,
        },
        background=background,
        confirm=confirm,
        timeout=timeout,
        command=(program, *templates),
        cwd=folder,
    )


def _find(program: str, folder: Path, name: str) -> str:
    has_folder = Path(program).name != program
    found = shutil.which(folder / Path(program).expanduser() if has_folder else program)
    if found is None or _PLACEHOLDER.search(program):
        raise InputError(f"The tool {name} runs {program}, which is not a program that can be run here.")
    return str(Path(found).absolute())


def _check_places(name: str, program: str, templates: list[str], parameters: Mapping[str, object]) -> None:
    """Refuse a command in which a value would be read as code, or would name an option."""
    path = Path(program.lower())
    interprets = _INTERPRETER.fullmatch(path.name.removesuffix(".exe"))
    for before, template in zip(["", *templates], templates, strict=False):
        places = [place for place in _PLACEHOLDER.finditer(template) if place[1] in parameters]
        if not places:
            continue
        if path.suffix in (".bat", ".cmd") or (interprets and _CODE_FOLLOWS.fullmatch(before)):
            raise InputError(
                f"In the tool {name}, {path.name} would read {places[0][0]} as code. "
                "Run a program or a script that takes the value as an argument."
            )
        lead = template[: places[0].start()]
        if lead.startswith("-") and "=" not in lead:
            raise InputError(
                f"In the tool {name}, {template} would let the model choose an option. "
                f"Write --option={places[0][0]}, or give the value an argument of its own."
            )


def _as_text(value: object) -> str:
    return value if isinstance(value, str) else json.dumps(value, ensure_ascii=False)


async def _start_of(stream: asyncio.StreamReader | None) -> str:
    """Read to the end, keeping just enough for a result that is too long to be cut with a note."""
    assert stream is not None
    kept, most = b"", limits().tool_result_bytes
    while block := await stream.read(1 << 16):
        if len(kept) <= most:
            kept += block
    return kept.decode("utf-8-sig", errors="replace").replace("\r\n", "\n").strip()


def _kill_family(pid: int) -> None:
    with contextlib.suppress(OSError, psutil.Error):
        if sys.platform == "win32":
            process = psutil.Process(pid)
            for member in (*process.children(recursive=True), process):
                with contextlib.suppress(psutil.Error):  # One member's end may have ended another.
                    member.kill()
        else:
            os.killpg(pid, signal.SIGKILL)
