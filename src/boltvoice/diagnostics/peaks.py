"""The most memory that a process and its children have held."""

import contextlib
import re
import threading
from pathlib import Path
from types import TracebackType
from typing import Self

import psutil

_SECONDS_BETWEEN_SAMPLES = 0.25


class Peak:
    """Watches for the length of a `with`. `bytes` adds up each process's own peak, so it errs high."""

    def __init__(self, pid: int) -> None:
        self._root = psutil.Process(pid)
        self.by_process: dict[int, int] = {}
        self._done = threading.Event()
        self._sampler = threading.Thread(target=self._watch, daemon=True)

    @property
    def bytes(self) -> int:
        return sum(self.by_process.values())

    def __enter__(self) -> Self:
        self._sampler.start()
        return self

    def __exit__(
        self, kind: type[BaseException] | None, error: BaseException | None, trace: TracebackType | None
    ) -> None:
        self._done.set()
        self._sampler.join()
        self._sample()

    def _watch(self) -> None:
        self._sample()
        while not self._done.wait(_SECONDS_BETWEEN_SAMPLES):
            self._sample()

    def _sample(self) -> None:
        with contextlib.suppress(psutil.Error):
            for process in (self._root, *self._root.children(recursive=True)):
                self.by_process[process.pid] = max(self.by_process.get(process.pid, 0), _resident(process))


def _resident(process: psutil.Process) -> int:
    """The system's own high-water mark where it keeps one, as Linux and Windows do."""
    with contextlib.suppress(OSError):
        if mark := re.search(rb"VmHWM:\s+(\d+) kB", Path(f"/proc/{process.pid}/status").read_bytes()):
            return int(mark[1]) * 1024
    memory = process.memory_info()
    return int(getattr(memory, "peak_wset", memory.rss))
