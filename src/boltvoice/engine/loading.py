"""From the name of a model to a running engine."""

import asyncio
import contextlib
import logging
import os
from pathlib import Path

from boltvoice.chat.dialects import choose_dialect
from boltvoice.chat.template_check import differences
from boltvoice.engine.local import LocalEngine
from boltvoice.engine.options import ServerOptions
from boltvoice.engine.process import ServerProcess
from boltvoice.engine.protocol import Engine
from boltvoice.errors import InputError
from boltvoice.models.catalog import resolve
from boltvoice.models.header import Header, read_header
from boltvoice.models.tokenizer import Tokenizer
from boltvoice.settings import DEFAULT_CONTEXT, limits, prefixes_dir
from boltvoice.threads import in_thread

logger = logging.getLogger(__name__)

_SHORTEST_CONTEXT = 64


async def start_engine(
    model: str | None, *, context: int | None = None, slots: int = 1, llama_server: Path | None = None
) -> Engine:
    """Find or fetch the model and load it. The caller closes the engine."""
    file = await in_thread(resolve, model)
    header = await asyncio.to_thread(read_header, file.path)
    if llama_server is None and (named := os.environ.get("BOLTVOICE_LLAMA_SERVER")):
        llama_server = Path(named)
    context = _context(context, header)
    options = ServerOptions(
        file.path, context, slots, whole_cache=context <= DEFAULT_CONTEXT, program=llama_server
    )
    with contextlib.suppress(OSError):
        prefixes_dir().mkdir(parents=True, exist_ok=True)

    server = ServerProcess(options, prefixes_dir())
    starting = asyncio.create_task(server.start())
    try:
        tokenizer = await asyncio.to_thread(Tokenizer, header.metadata)
        dialect = choose_dialect(header.architecture, tokenizer.control_tokens)
        if dialect is None:
            raise InputError(f"{file.name} has a prompt format that boltvoice does not know.")
        if header.chat_template and (changed := differences(dialect, header.chat_template)):
            logger.warning(
                "The chat template in %s differs from boltvoice's %s format for: %s. Ours is used.",
                file.name,
                dialect.name,
                ", ".join(changed),
            )
        await starting
    except BaseException:
        starting.cancel()
        await asyncio.gather(starting, return_exceptions=True)
        await server.aclose()
        raise
    sliding = f"{header.architecture}.attention.sliding_window" in header.metadata
    return LocalEngine(file.name, server, dialect, tokenizer, sliding=sliding)


def _context(asked: int | None, header: Header) -> int:
    most = min(limits().context, header.context_length or limits().context)
    if asked is None:
        return min(DEFAULT_CONTEXT, most)
    if not _SHORTEST_CONTEXT <= asked <= most:
        raise InputError(f"--context is {asked:,}. This model takes {_SHORTEST_CONTEXT} to {most:,} tokens.")
    return asked
