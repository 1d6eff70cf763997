import os
import subprocess
import sys


def boltvoice(*arguments, stdin="", cwd=None, **environment):
    """Run the real command in a process of its own."""
    return subprocess.run(
        [sys.executable, "-m", "boltvoice", *map(str, arguments)],
        input=stdin,
        cwd=cwd,
        env=os.environ | environment,
        capture_output=True,
        encoding="utf-8",
    )


def assert_refused(result, status, words):
    assert (result.returncode, result.stdout) == (status, ""), result.stderr
    assert words in result.stderr and "Traceback" not in result.stderr and result.stderr.count("Error: ") >= 1
