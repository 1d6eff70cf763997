"""The engine's process: it runs llama.cpp's server for as long as its parent lives.

It is run as a script, and reads one line of JSON from standard input, so that the key is on no command line.
The system closes that pipe however the parent ends.
"""

import contextlib
import ctypes
import functools
import json
import mmap
import os
import shutil
import subprocess
import sys
import threading
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any

CANNOT_IMPORT = 78
DESCRIBE = "--describe"

_DONT_NEED = 4  # MADV_DONTNEED, which `mmap` does not name on every system.


def import_wheel() -> Any:
    try:
        import xllamacpp
    except (ImportError, OSError) as error:
        print(error, file=sys.stderr, flush=True)
        os._exit(CANNOT_IMPORT)
    return xllamacpp


def call_kernels(library: str, function: str, *arguments: bytes) -> bool:
    """Call an entry point of the kernels' library on the ggml in the imported wheel."""
    ggml = ctypes.CDLL(sys.modules["xllamacpp.xllamacpp"].__file__)
    entry = getattr(ctypes.CDLL(library), function)
    entry.restype = ctypes.c_bool
    return bool(entry(ctypes.c_void_p(ggml._handle), *arguments))


def describe_wheel(kernels: str) -> None:
    wheel = import_wheel()
    try:
        knows_abi = call_kernels(kernels, "boltvoice_knows_abi")
    except OSError:
        knows_abi = False
    devices = [
        {"name": each["description"], "free": each["memory_free"], "type": each["type"].name.split("_")[-1]}
        for each in wheel.get_device_info()
    ]
    report = {"system": wheel.get_system_info(), "devices": devices, "kernels_know_abi": knows_abi}
    print(json.dumps(report), flush=True)


def serve_from_wheel(order: dict[str, Any]) -> None:
    library, variant = order["kernels"]
    for socket in order["drafts"]:  # Before the wheel, so that it finds our function in place of its own.
        ctypes.CDLL(library, ctypes.RTLD_GLOBAL).boltvoice_take_drafts_from(socket)
    wheel = import_wheel()

    def native(value: Any) -> Any:
        if isinstance(value, dict):
            return getattr(getattr(wheel, value["enumeration"]), value["member"])
        return [native(each) for each in value] if isinstance(value, list) else value

    params = wheel.CommonParams()
    params.api_keys = [order["key"]]
    for path, value in order["fields"].items():
        *parents, name = path.split(".")
        setattr(functools.reduce(getattr, parents, params), name, native(value))
    on_cpu = wheel.ggml_backend_dev_type.GGML_BACKEND_DEVICE_TYPE_CPU
    if all(device["type"] == on_cpu for device in wheel.get_device_info()) and shutil.which("nvidia-smi"):
        print("boltvoice: no GPU back end", flush=True)

    if variant and not call_kernels(library, "boltvoice_install", variant.encode()):
        sys.exit("error: the CPU kernels did not load. Set BOLTVOICE_KERNELS=off to run without them.")

    _server = wheel.Server(params)
    with contextlib.suppress(OSError, AttributeError, TypeError):  # glibc keeps what loading has freed.
        ctypes.CDLL(None).malloc_trim(0)
    while table := range(*order["shed"]):
        time.sleep(1)
        with contextlib.suppress(OSError):
            shed(Path(params.model.path), table)
    threading.Event().wait()


def shed(file: Path, span: range) -> None:
    """Give back the resident pages of these bytes of a mapped file. Linux only.

    They stay in the system's cache, and return when touched. Otherwise every row of the table that was ever
    read would count against the budget. `span` must stay mapped: an address used again would be zeroed.
    """
    name, page = os.fsencode(file.resolve()), mmap.PAGESIZE
    for line in Path("/proc/self/maps").read_bytes().splitlines():
        addresses, _, offset, _, _, *path = line.split(maxsplit=5)
        if path == [name]:
            low, high = (int(address, 16) for address in addresses.split(b"-"))
            origin = low - int(offset, 16)
            start = max(low, origin + span.start + -span.start % page)
            stop = min(high, origin + span.stop - span.stop % page)
            if start < stop:
                ctypes.CDLL(None).madvise(ctypes.c_void_p(start), ctypes.c_size_t(stop - start), _DONT_NEED)


def follow_parent(stop: Callable[[], None]) -> None:
    """Call `stop` and exit when the parent has gone."""

    def watch(wait: Callable[[], object]) -> None:
        wait()
        stop()
        os._exit(0)

    # Windows lets one call at a time use a pipe, and a library that is being loaded may inspect standard
    # input. It would wait for this read for good, so the pipe moves to a descriptor that nobody knows.
    pipe = os.dup(0)
    os.dup2(os.open(os.devnull, os.O_RDONLY), 0)

    def until_orphaned(parent: int = os.getppid()) -> None:
        # A forked copy of the parent would hold the pipe open.
        while os.getppid() == parent:
            time.sleep(0.5)

    for wait in (lambda: os.read(pipe, 1), until_orphaned):
        threading.Thread(target=watch, args=(wait,), daemon=True).start()


def give_way() -> None:
    """Let the recogniser and the voice have the cores when they need them: someone is waiting on those.

    OpenMP's threads would spin for milliseconds on one that was put aside, so they sleep sooner.
    """
    os.environ.setdefault("GOMP_SPINCOUNT", "4000")
    if hasattr(os, "nice"):
        os.nice(4)


def main() -> None:
    order = json.loads(sys.stdin.buffer.readline())
    if order["gives_way"]:
        give_way()
    if order["command"]:
        environment = os.environ | order["environment"] | {"LLAMA_API_KEY": order["key"]}
        program = subprocess.Popen(order["command"], stdin=subprocess.DEVNULL, env=environment)
        follow_parent(program.kill)
        status = program.wait()
        os._exit(status if status >= 0 else 128 - status)
    follow_parent(lambda: None)
    serve_from_wheel(order)


if __name__ == "__main__":
    describe_wheel(sys.argv[-1]) if DESCRIBE in sys.argv else main()
