"""Running the real command, in a process of its own."""

import multiprocessing
import os
import subprocess
import sys
import tempfile
from pathlib import Path

# Importing these takes most of a short command's time. On Linux it is done once, and each command is a fork.
_IMPORTED_ONCE = [
    "pytest",
    "boltvoice.cli.app",
    "boltvoice.agent.model",
    "boltvoice.engine.loading",
    "boltvoice.voice.exchange",
]


def boltvoice(*arguments, stdin="", cwd=None, **environment):
    """A variable that Python itself reads, such as PYTHONPATH, gets a new interpreter."""
    is_forked = sys.platform == "linux" and not any(name.startswith("PYTHON") for name in environment)
    arguments, environment = list(map(str, arguments)), os.environ | environment
    if is_forked:
        return _forked(arguments, stdin, cwd or Path.cwd(), environment)
    command = [sys.executable, "-m", "boltvoice", *arguments]
    return subprocess.run(
        command, input=stdin, cwd=cwd, env=environment, capture_output=True, encoding="utf-8"
    )


def assert_refused(result, status, words):
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert words in result.stderr and "Traceback" not in result.stderr and result.stderr.count("Error: ") >= 1


def _forked(arguments, stdin, cwd, environment):
    forks = multiprocessing.get_context("forkserver")
    forks.set_forkserver_preload(_IMPORTED_ONCE)
    with tempfile.TemporaryDirectory() as folder:
        streams = [Path(folder, name) for name in ("in", "out", "errors")]
        streams[0].write_text(stdin, encoding="utf-8")
        process = forks.Process(target=_become_the_command, args=(arguments, streams, cwd, environment))
        process.start()
        try:
            process.join()
        finally:
            process.kill()
        output, errors = (stream.read_text(encoding="utf-8") for stream in streams[1:])
    return subprocess.CompletedProcess(arguments, process.exitcode, output, errors)


def _become_the_command(arguments, streams, cwd, environment):
    from boltvoice.cli import main

    for number, (path, mode) in enumerate(zip(streams, "rww", strict=True)):
        with path.open(mode, encoding="utf-8") as stream:
            os.dup2(stream.fileno(), number)
    sys.argv, sys.stdin = ["boltvoice", *arguments], os.fdopen(0, encoding="utf-8")
    os.chdir(cwd)
    os.environ.clear()
    os.environ.update(environment)
    main()
