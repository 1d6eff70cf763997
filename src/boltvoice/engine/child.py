"""The engine's process: it runs llama.cpp's server for as long as its parent lives.

It is run as a script, and reads one line of JSON from standard input, so that the key is on no command line.
The system closes that pipe however the parent ends.
"""

import functools
import json
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from typing import Any

CANNOT_IMPORT = 78


def serve_from_wheel(fields: dict[str, Any], key: str) -> None:
    try:
        import xllamacpp
    except (ImportError, OSError) as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(CANNOT_IMPORT)

    params = xllamacpp.CommonParams()
    params.api_keys = [key]
    for path, value in fields.items():
        *parents, name = path.split(".")
        setattr(functools.reduce(getattr, parents, params), name, value)
    on_cpu = xllamacpp.ggml_backend_dev_type.GGML_BACKEND_DEVICE_TYPE_CPU
    if all(device["type"] == on_cpu for device in xllamacpp.get_device_info()) and shutil.which("nvidia-smi"):
        print("boltvoice: no GPU back end", flush=True)
    _server = xllamacpp.Server(params)
    threading.Event().wait()


def follow_parent(stop: Callable[[], None]) -> None:
    """Call `stop` and exit when the parent has gone."""

    def watch(wait: Callable[[], object]) -> None:
        wait()
        stop()
        os._exit(0)

    def until_orphaned(parent: int = os.getppid()) -> None:
        # A forked copy of the parent would hold the pipe open.
        while os.getppid() == parent:
            time.sleep(0.5)

    for wait in (lambda: os.read(0, 1), until_orphaned):
        threading.Thread(target=watch, args=(wait,), daemon=True).start()


def give_way() -> None:
    """Let the recogniser and the voice have the cores when they need them: someone is waiting on those.

    OpenMP's threads would spin for milliseconds on one that was put aside, so they sleep sooner.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "4000")
    if hasattr(os, "nice"):
        os.nice(10)


def main() -> None:
    order = json.loads(sys.stdin.buffer.readline())
    if order["gives_way"]:
        give_way()
    if order["command"]:
        environment = os.environ | {"LLAMA_API_KEY": order["key"]}
        program = subprocess.Popen(order["command"], stdin=subprocess.DEVNULL, env=environment)
        follow_parent(program.kill)
        status = program.wait()
        os._exit(status if status >= 0 else 128 - status)
    follow_parent(lambda: None)
    serve_from_wheel(order["fields"], order["key"])


if __name__ == "__main__":
    main()
