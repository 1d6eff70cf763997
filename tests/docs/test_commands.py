import dataclasses
import re
import shlex

import pytest
import typer

from boltvoice.cli.app import app
from boltvoice.settings import Limits
from tests.cli.running import boltvoice
from tests.data import ROOT
from tests.docs import reference
from tests.docs.pages import PAGES, each_page

_CALL = re.compile(
    r"(?:^|[|&;]|^ExecStart=|\$ )\s*(?:[A-Z_]+=\S* +)*(?:[^\s=]*[/\\])?boltvoice(?:\.exe)? +(.*)",
    re.MULTILINE,
)


@pytest.fixture(scope="module")
def parse():
    """The real command line, with nothing behind it. It raises what it would print for a mistake."""
    root = typer.main.get_command(app)
    for command in (*root.commands.values(), *dict(reference.commands(root)).values()):
        command.callback = None
    return lambda arguments: root.main(arguments, "boltvoice", standalone_mode=False)


def command_lines(text):
    """The arguments of each call of boltvoice in a script."""
    text = re.sub(r"\\\n", " ", text)
    while call := _CALL.search(text):
        words = shlex.shlex(call[1].replace("\\", "/"), posix=True, punctuation_chars=True)
        words.whitespace_split = True
        arguments = []
        for word in words:
            if not word.strip("|&;<>"):
                break
            arguments.append(word.strip("[]"))
        yield arguments
        text = text[call.start(1) :]


def test_calls_are_found_wherever_a_script_has_them():
    script = (
        "pip install boltvoice && A=1 .venv/bin/boltvoice ask --text 'a | b' \\\n --json > out;"
        " boltvoice demo\n"
        "$ echo 1 | boltvoice debug speech  # boltvoice is not called here\n"
        "ExecStart=/opt/boltvoice/bin/boltvoice serve\nsystemctl enable boltvoice now"
    )
    assert list(command_lines(script)) == [
        ["ask", "--text", "a | b", "--json"],
        ["demo"],
        ["debug", "speech"],
        ["serve"],
    ]


@pytest.mark.parametrize("arguments", [["tlak"], ["talk", "--modle"], ["fit", "--context", "N"], ["twin"]])
def test_a_wrong_command_line_is_noticed(parse, arguments):
    with pytest.raises(Exception, match=r"No such|valid integer|Missing"):
        parse(arguments)


@each_page()
def test_every_command_line_is_one_that_boltvoice_takes(page, parse):
    def fault(arguments):
        try:
            parse(arguments)
        except Exception as error:
            return f"boltvoice {shlex.join(arguments)}: {error.format_message()}"
        return ""

    scripts = page.blocks("", "sh", "bash", "shell", "console", "bat", "powershell", "ini")
    faults = [fault(arguments) for script in scripts for arguments in command_lines(script.text)]
    # A mention in prose may leave arguments out, or put capitals in their place.
    mentions = (code.content for code in page.inline("code_inline"))
    for mention in (each for each in mentions if re.match(r"boltvoice [a-z]+( [^|]*)?$", each)):
        faults += [each for each in map(fault, command_lines(mention)) if ": No such " in each]
    assert not list(filter(None, faults))


@each_page(lambda page: page.blocks("console"))
def test_what_debug_is_shown_to_print_is_what_it_prints(page):
    for block in page.blocks("console"):
        for line, command, shown in re.findall(r"\$ echo '(.*)' \| boltvoice (debug .*)\n(.*\n)", block.text):
            assert boltvoice(*command.split(), stdin=line).stdout == shown


def test_the_reference_has_every_command_and_option_as_it_is():
    written = reference.PAGE.read_text(encoding="utf-8").partition(reference.MARK)[2]
    assert written == reference.reference(), "Run: python -m tests.docs.reference"


def test_every_environment_variable_is_in_the_manual():
    source = "".join(path.read_text(encoding="utf-8") for path in ROOT.glob("src/**/*.py"))
    read = set(re.findall(r"BOLTVOICE_[A-Z_]*[A-Z]\b", source))
    read |= {f"BOLTVOICE_MAX_{field.name.upper()}" for field in dataclasses.fields(Limits)}
    manual = "".join(page.path.read_text(encoding="utf-8") for page in PAGES)
    missing = sorted(read - set(re.findall(r"BOLTVOICE_[A-Z_]+", manual)))
    assert not missing
