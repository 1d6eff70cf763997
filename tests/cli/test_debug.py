import json
import subprocess
import sys

import pytest

from tests.data import ROOT


def debug(*arguments, lines):
    command = [sys.executable, "-m", "boltvoice", "debug", *arguments]
    done = subprocess.run(command, input=lines, capture_output=True, check=False)
    return done.returncode, [json.loads(line) for line in done.stdout.splitlines()], done.stderr.decode()


@pytest.mark.parametrize(
    ("command", "file", "expected", "encoding", "newline"),
    [
        ("prompt", "prompt-cases.jsonl", lambda case: {"prompt": case["prompt"]}, "utf-16", "\r\n\r\n"),
        ("parse", "output-cases.jsonl", lambda case: case["expect"], "utf-8-sig", "\r"),
    ],
)
def test_a_case_file_is_answered_however_it_was_saved(command, file, expected, encoding, newline):
    lines = [line.decode() for line in (ROOT / "tests" / "cases" / file).read_bytes().splitlines()]
    status, answers, _ = debug(command, lines=newline.join(lines).encode(encoding))
    assert (status, answers) == (0, [expected(json.loads(line)) for line in lines])


def test_speech_takes_its_language_from_the_line_or_the_option():
    lines = b'{"text": "2."}\n{"text": "2!", "language": "de"}\n'
    assert debug("speech", "--language", "fr", lines=lines)[1] == [
        {"chunks": ["deux."]},
        {"chunks": ["zwei!"]},
    ]


@pytest.mark.parametrize(
    ("line", "complaint"), [(b"{", "not a JSON object"), (b'{"output": 1}', "output must be a string")]
)
def test_a_bad_line_is_named(line, complaint):
    status, answers, errors = debug("parse", lines=b'{"output": "Hi"}\n' + line)
    assert (status, len(answers)) == (2, 1)
    assert errors.startswith("Error: Line 2: ")
    assert complaint in errors
    assert "Traceback" not in errors
