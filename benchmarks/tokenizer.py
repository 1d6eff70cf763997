"""The tokenizer's memory and processor time: `python benchmarks/tokenizer.py MODEL.gguf`."""

import pydoc_data.topics
import sys
import time
from pathlib import Path

import psutil

from boltvoice.chat.dialect import Control
from boltvoice.models.gguf.header import read_header
from boltvoice.models.tokenizer import Tokenizer

CONVERSATION_TOKENS = 8000
MESSAGE_CHARACTERS = 120


def timed(work, *arguments):
    started = time.process_time()
    result = work(*arguments)
    return result, 1000 * (time.process_time() - started)


def main(path):
    prose = " ".join(" ".join(pydoc_data.topics.topics.values()).split())
    memory = psutil.Process().memory_info
    before = memory().rss
    tokenizer, loading = timed(Tokenizer.from_gguf, path)
    print(f"load: {loading:.0f} ms, {(memory().rss - before) / 1e6:.0f} MB resident")

    turn, segments, ids, times = Control(min(tokenizer.control_tokens)), [], [], []
    while len(ids) < CONVERSATION_TOKENS:
        start = len(times) * MESSAGE_CHARACTERS
        segments += [turn, prose[start : start + MESSAGE_CHARACTERS]]
        ids, spent = timed(tokenizer.encode, segments)
        times.append(spent)
    print(f"{len(ids)} tokens again, with one new message: {sum(times[-20:]) / 20:.2f} ms")
    for size in (100_000, 400_000):
        print(f"one word of {size} letters: {timed(tokenizer.encode, ['ab' * (size // 2)])[1]:.0f} ms")
    print(f"header alone: {timed(read_header, path)[1]:.0f} ms")


if __name__ == "__main__":
    main(Path(sys.argv[1]))
