"""File tools for the `agent` suite. Each works inside the folder that is the conversation's `data`."""

import contextlib
import re
from collections.abc import Iterator
from pathlib import Path

from boltvoice.agent.tools import tool
from boltvoice.agent.tools.context import ToolContext
from boltvoice.errors import InputError

# No part starts with a dot or holds a separator, a drive or a Windows device, and no tool makes a link. So no
# name leads out of the folder on any system.
_PART = re.compile(r"(?!(?:con|prn|aux|nul|com\d|lpt\d) *(?:\.|$))\w[\w .-]{0,63}", re.IGNORECASE)
_DEEPEST = 4


def contents(folder: Path) -> dict[str, str]:
    """The text of every file, by its path in `folder`."""
    files = sorted(path for path in folder.rglob("*") if path.is_file())
    return {path.relative_to(folder).as_posix(): path.read_text(encoding="utf-8") for path in files}


def put(path: Path, text: str) -> None:
    path.parent.mkdir(parents=True, exist_ok=True)
    path.write_text(text, encoding="utf-8", errors="replace")


@contextlib.contextmanager
def _inside(context: ToolContext, path: str, *, existing: bool = True) -> Iterator[Path]:
    parts = path.strip().removeprefix("./").split("/")
    if len(parts) > _DEEPEST or not all(map(_PART.fullmatch, parts)):
        raise InputError(f"{path} is not a path in this folder. Use one such as notes.txt or old/notes.txt.")
    file = Path(context.data, *parts)
    if existing and not file.is_file():
        raise InputError(f"There is no file {path}.")
    try:
        yield file
    except OSError as error:  # Its own text names the temporary folder, which differs from run to run.
        raise InputError(f"{path}: {error.strerror}.") from error


@tool
async def list_files(context: ToolContext) -> list[str]:
    """List every file."""
    return list(contents(context.data))


@tool
async def read_file(path: str, context: ToolContext) -> dict[str, str]:
    """Read a file."""
    with _inside(context, path) as file:
        return {"text": file.read_text(encoding="utf-8")}


@tool
async def write_file(path: str, text: str, context: ToolContext) -> str:
    """Create a file, or replace all of its text."""
    with _inside(context, path, existing=False) as file:
        put(file, text)
    return f"Wrote {path}."


@tool
async def move_file(path: str, new_path: str, context: ToolContext) -> str:
    """Move or rename a file."""
    with _inside(context, path) as file, _inside(context, new_path, existing=False) as target:
        target.parent.mkdir(parents=True, exist_ok=True)
        file.replace(target)
    return f"Moved {path} to {new_path}."


@tool
async def delete_file(path: str, context: ToolContext) -> str:
    """Delete a file."""
    with _inside(context, path) as file:
        file.unlink()
    return f"Deleted {path}."


TOOLS = (list_files, read_file, write_file, move_file, delete_file)
