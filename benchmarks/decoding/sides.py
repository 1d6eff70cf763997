"""The builds that are compared. Each is in a process of its own, since their symbols have the same names."""

import contextlib
import multiprocessing
from concurrent.futures import ProcessPoolExecutor
from dataclasses import dataclass

from boltvoice.models.memory.machine import physical_cores
from decoding.llama import Build, Llama, Settings

_loaded = None


@dataclass(frozen=True)
class Side:
    """One build with one choice of settings. Calling it calls a method of its `Context`."""

    name: str
    build: Build
    settings: Settings
    process: ProcessPoolExecutor

    def __call__(self, method, *arguments):
        return self.process.submit(_call, self.settings, method, arguments).result()

    @property
    def label(self):
        repack, flash = ("" if on else "no " for on in (self.build.repack, self.settings.flash))
        return f"{repack}repacking, {flash}flash attention, batches of {self.settings.batch}"


@contextlib.contextmanager
def started(model, cells, choices):
    """A side for each name, build and settings, with a KV cache of so many cells."""
    with contextlib.ExitStack() as stack:
        spawn = multiprocessing.get_context("spawn")
        processes = {
            build: stack.enter_context(ProcessPoolExecutor(1, spawn, _load, (build, model, cells)))
            for build in {build for _, build, _ in choices}
        }
        yield [Side(name, build, settings, processes[build]) for name, build, settings in choices]


def _load(build, model, cells):
    global _loaded
    _loaded = Llama(build, model, cells, physical_cores())


def _call(settings, method, arguments):
    return getattr(_loaded.context(settings), method)(*arguments)
