"""Writes the end of `docs/reference/commands.md` from the real commands: `python -m tests.docs.reference`."""

import re
from collections import Counter

import typer

from boltvoice.cli.app import app
from tests.data import ROOT

PAGE = ROOT / "docs" / "reference" / "commands.md"
MARK = "<!-- The rest is written by: python -m tests.docs.reference -->\n"
_SHARED_BY = 3
_TABLE = ["", "| Option | Default | Meaning |", "|---|---|---|"]


def commands(group, prefix=""):
    """Each command that runs something, by its full name."""
    for name, command in group.commands.items():
        if hasattr(command, "commands"):
            yield from commands(command, f"{prefix}{name} ")
        else:
            yield prefix + name, command


def reference():
    listed = dict(commands(typer.main.get_command(app)))
    rows = {name: {_row(each): each for each in command.params} for name, command in listed.items()}
    uses = Counter(row for own in rows.values() for row, each in own.items() if _is_option(each))
    # Where two widespread options share a flag, only the commoner is listed under it.
    shared = {
        row.split("`")[1]: row for row in sorted(uses, key=uses.get) if uses[row] >= _SHARED_BY
    }.values()
    lines = ["", "## Shared options", *_TABLE, *(row for row in uses if row in shared)]
    for name, command in listed.items():
        lines += ["", f"## `boltvoice {name}`", "", _one_line(command.help)]
        if own := [row for row in rows[name] if row not in shared]:
            lines += [*_TABLE, *own]
        if also := [f"`{each.opts[0]}`" for row, each in rows[name].items() if row in shared]:
            lines += ["", f"[Shared options](#shared-options): {', '.join(also)}."]
    return "\n".join([*lines, ""])


def _is_option(parameter):
    return parameter.param_type_name == "option"


def _row(parameter):
    names = [*parameter.opts, *parameter.secondary_opts]
    if not _is_option(parameter):
        names = [parameter.metavar or parameter.name.upper()]
    meaning, _, default = _one_line(parameter.help or "").partition("[default: ")
    if not default and parameter.default not in (None, "", ()) and parameter.default is not False:
        default = "on" if parameter.default is True else f"`{parameter.default}`"
    cells = ", ".join(f"`{name}`" for name in names), default.removesuffix("]"), meaning.strip()
    return "| " + " | ".join(cell.replace("|", "\\|") for cell in cells) + " |"


def _one_line(text):
    """A flag in prose is set as code, lest its hyphens become a dash."""
    return re.sub(r"(?<![\w`-])--[a-z][a-z-]*", r"`\g<0>`", " ".join(text.split()))


if __name__ == "__main__":
    written = PAGE.read_text(encoding="utf-8").partition(MARK)[0].rstrip()
    PAGE.write_text(f"{written}\n\n{MARK}{reference()}", encoding="utf-8", newline="\n")
