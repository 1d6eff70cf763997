"""Running a job in a process of its own.

llama.cpp aborts on what it dislikes, cannot be interrupted within a batch, and keeps memory. A child can be
killed at once, and gives everything back.
"""

import os
import pickle
import subprocess
import sys
import tempfile
from collections.abc import Callable
from typing import IO, Any, TypeVar, cast

from boltvoice.errors import BoltvoiceError, EngineError

Result = TypeVar("Result")
Show = Callable[[int], None]
Job = Callable[[Show], Result]
"""It is pickled, so it is a module's function or a `partial` of one. It calls `Show` with its progress."""


def in_subprocess(job: Job[Result], show: Show = lambda done: None) -> Result:
    """Return the job's result. Its errors for the user are raised here, and a crash is an `EngineError`."""
    command = [sys.executable, "-P", "-m", __name__]
    with (
        tempfile.TemporaryFile() as log,
        subprocess.Popen(command, stdin=subprocess.PIPE, stdout=subprocess.PIPE, stderr=log) as child,
    ):
        assert child.stdin and child.stdout
        try:
            pickle.dump(job, child.stdin)
            child.stdin.flush()
            while (message := pickle.load(child.stdout))[0] == "progress":
                show(message[1])
        except (EOFError, BrokenPipeError, pickle.UnpicklingError):
            advice = "It may have run out of memory."
            raise EngineError(f"llama.cpp stopped unexpectedly. {_complaint(log) or advice}") from None
        finally:
            child.kill()
        kind, value = message
        if kind == "error":
            raise (
                EngineError(f"{value} {_complaint(log)}".strip()) if isinstance(value, EngineError) else value
            )
        return cast(Result, value)


def _complaint(log: IO[bytes]) -> str:
    log.seek(0)
    lines = log.read().decode(errors="replace").splitlines()
    return next((line.strip() for line in lines if "error" in line.lower() or "ASSERT" in line), "")


def _serve() -> None:
    from boltvoice.engine.child import follow_parent

    replies = os.fdopen(os.dup(1), "wb")
    os.dup2(2, 1)  # Whatever a library prints goes to the log.

    def send(kind: str, value: Any) -> None:
        pickle.dump((kind, value), replies)
        replies.flush()

    job = pickle.load(sys.stdin.buffer)
    follow_parent(lambda: None)
    try:
        send("result", job(lambda done: send("progress", done)))
    except (BoltvoiceError, OSError) as error:
        send("error", error)


if __name__ == "__main__":
    _serve()
