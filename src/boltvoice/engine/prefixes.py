"""The prefix cache: the KV cache of a prompt's fixed start, prefilled once and kept on disk.

A file is llama.cpp's own dump of a slot, named `<key>-<CRC-32>.bin`. The key covers the format, the model,
the engine's build, its settings and the token ids, so a stale file is never found; the checksum finds a
damaged one. Trouble with this folder costs time and nothing else.
"""

import asyncio
import contextlib
import hashlib
import logging
import secrets
import time
import zlib
from collections.abc import Sequence
from pathlib import Path

from boltvoice.engine.client import LlamaClient

logger = logging.getLogger(__name__)

_FORMAT = 1
_ABANDONED_SECONDS = 3600


class PrefixCache:
    def __init__(self, folder: Path, identity: str, client: LlamaClient, max_bytes: int) -> None:
        self._folder = folder
        self._identity = identity
        self._client = client
        self._max_bytes = max_bytes
        self._checked: set[Path] = set()

    async def restore(self, slot: int, tokens: Sequence[int]) -> bool:
        """Put the prefix into the slot, if there is a sound file of it."""
        for file in self._folder.glob(f"{self._key(tokens)}-*.bin"):
            with contextlib.suppress(OSError):
                sound = file in self._checked or file.stem.endswith(await asyncio.to_thread(_checksum, file))
                if sound and await self._client.transfer(slot, "restore", file.name):
                    self._checked.add(file)
                    file.touch()
                    return True
                file.unlink()
        return False

    async def save(self, slot: int, tokens: Sequence[int]) -> None:
        """Keep a slot that holds exactly `tokens`."""
        partial = self._folder / f"{secrets.token_hex(8)}.partial"
        try:
            self._folder.mkdir(parents=True, exist_ok=True)
            if not await self._client.transfer(slot, "save", partial.name):
                raise OSError("llama.cpp could not write it; the disk may be full")
            checksum = await asyncio.to_thread(_checksum, partial)
            self._checked.add(partial.replace(self._folder / f"{self._key(tokens)}-{checksum}.bin"))
            self._prune()
        except OSError as error:
            logger.warning(
                "The prompt was not saved in %s, so the next start is slower: %s", self._folder, error
            )
        finally:
            with contextlib.suppress(OSError):
                partial.unlink()

    def _key(self, tokens: Sequence[int]) -> str:
        return hashlib.sha256(f"{_FORMAT} {self._identity!a} {list(tokens)}".encode()).hexdigest()[:32]

    def _prune(self) -> None:
        """Drop the files that were used longest ago. Another process may be deleting or reading them."""
        with contextlib.suppress(FileNotFoundError, PermissionError):
            total = 0
            for file in sorted(self._folder.glob("*.bin"), key=lambda file: -file.stat().st_mtime_ns):
                total += file.stat().st_size
                if total > self._max_bytes:
                    file.unlink()
            for file in self._folder.glob("*.partial"):
                if file.stat().st_mtime < time.time() - _ABANDONED_SECONDS:
                    file.unlink()


def _checksum(file: Path) -> str:
    checksum = 0
    with file.open("rb") as stream:
        while block := stream.read(1 << 20):
            checksum = zlib.crc32(block, checksum)
    return f"{checksum:08x}"
