"""How llama.cpp's server is set up, spelled for the wheel and for a `llama-server` program."""

import os
from dataclasses import dataclass, field
from pathlib import Path

import psutil

# The server reports progress, and notices a cancelled request, once a batch.
BATCH = 512
CHECKPOINTS = 4


def physical_cores() -> int:
    """The cores that this process may use. A second thread on a core only slows llama.cpp."""
    cores = psutil.cpu_count(logical=False) or os.cpu_count() or 1
    if hasattr(os, "sched_getaffinity"):
        cores = min(cores, len(os.sched_getaffinity(0)))
    return cores


@dataclass(frozen=True, slots=True)
class ServerOptions:
    model: Path
    context: int
    """Tokens for each slot."""
    slots: int = 1
    threads: int = field(default_factory=physical_cores)
    whole_cache: bool = True
    """Whether sliding-window layers keep every token, so that any rewind is free. Otherwise they take less
    memory, and llama.cpp rewinds to a checkpoint: a few tokens read again, and an extra pass, each request."""
    chat_route: bool = False
    """Whether llama.cpp renders and parses. Otherwise we do, and it must spell control tokens out."""
    gives_way: bool = True
    """Whether it runs at a lower priority than speech does."""
    program: Path | None = None
    """A `llama-server` to run in place of the wheel's."""


@dataclass(frozen=True, slots=True)
class Switch:
    """One setting: its field in the wheel's `CommonParams`, its value there, and its command-line form."""

    field: str
    value: object
    arguments: tuple[str, ...]


def switches(options: ServerOptions, port: int, slot_files: Path) -> list[Switch]:
    def valued(field: str, flag: str, value: object) -> Switch:
        return Switch(field, value, (flag, str(value)))

    return [
        valued("model.path", "--model", str(options.model)),
        valued("n_ctx", "--ctx-size", options.context * options.slots),
        valued("n_parallel", "--parallel", options.slots),
        valued("n_batch", "--batch-size", BATCH),
        valued("n_ubatch", "--ubatch-size", BATCH),
        valued("cpuparams.n_threads", "--threads", options.threads),
        valued("cpuparams_batch.n_threads", "--threads-batch", options.threads),
        valued("port", "--port", port),
        Switch("hostnames", ["127.0.0.1"], ("--host", "127.0.0.1")),
        valued("slot_save_path", "--slot-save-path", f"{slot_files}{os.sep}"),
        # The prefix cache on disk does this one's job, and this one may grow to 8 GiB of RAM.
        valued("cache_ram_mib", "--cache-ram", 0),
        Switch("swa_full", options.whole_cache, ("--swa-full",) if options.whole_cache else ()),
        valued("n_ctx_checkpoints", "--ctx-checkpoints", 0 if options.whole_cache else CHECKPOINTS),
        Switch("special", not options.chat_route, () if options.chat_route else ("--special",)),
        Switch("use_jinja", True, ("--jinja",)),
        Switch("ui", False, ("--no-webui",)),
        # Older programs lack this flag. The key already keeps a web page out.
        Switch("cors_origins", "http://127.0.0.1", ()),
    ]
