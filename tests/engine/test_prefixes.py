import contextlib
import os

import pytest

from boltvoice.chat.messages import Message, Prompt
from boltvoice.engine.loading import start_engine
from boltvoice.engine.protocol import Request

# Longer than the twin's sliding window.
SYSTEM = " ".join(f"Rule {number} holds." for number in range(150))


@pytest.fixture
def first_request(quick_twin, empty_home):
    """Start an engine, ask one thing of it and stop it."""

    async def ask(*systems, context=4096):
        async with contextlib.aclosing(await start_engine(str(quick_twin), context=context)) as engine:
            for system in systems or [SYSTEM]:
                prompt = Prompt((Message("system", system), Message("user", "Hi")))
                events = [event async for event in engine.generate(Request(prompt, max_tokens=1))]
        return events[-1].usage

    return ask


def files(home):
    return sorted((home / "prefixes").iterdir())


async def test_prefix_is_read_once_and_again_only_when_stale_or_damaged(first_request, empty_home, caplog):
    cold = await first_request()
    assert cold.cached == 0 and cold.read > 512
    assert (await first_request()).read <= 16

    [file] = files(empty_home)
    data = bytearray(file.read_bytes())
    data[len(data) // 2] ^= 0xFF
    file.write_bytes(data)
    assert (await first_request()).cached == 0
    assert len(files(empty_home)) == 1 and not caplog.records

    assert (await first_request(context=2048)).cached == 0


async def test_changed_model_file_does_not_meet_the_old_prefix(first_request, quick_twin):
    await first_request()
    stat = quick_twin.stat()
    os.utime(quick_twin, ns=(stat.st_atime_ns, stat.st_mtime_ns + 10**9))
    assert (await first_request()).cached == 0


async def test_folder_stays_under_its_cap(first_request, empty_home, monkeypatch):
    await first_request()
    [oldest] = files(empty_home)
    monkeypatch.setenv("BOLTVOICE_MAX_PREFIX_CACHE_BYTES", str(oldest.stat().st_size * 5 // 2))
    await first_request(f"A. {SYSTEM}", f"B. {SYSTEM}")
    assert len(files(empty_home)) == 2 and not oldest.exists()


async def test_folder_that_cannot_be_written_costs_only_a_warning(first_request, empty_home, caplog):
    empty_home.mkdir()
    (empty_home / "prefixes").write_text("in the way", encoding="utf-8")
    assert (await first_request()).read > 512
    assert "not saved" in caplog.text


async def test_prefix_is_restored_when_the_window_keeps_only_its_own_tokens(first_request):
    await first_request(context=16_384)
    assert (await first_request(context=16_384)).read <= 24
