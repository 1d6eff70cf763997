"""The twin's vocabulary: Gemma 4's own from a GGUF, or a made-up one with the same control tokens."""

import string
from itertools import count, islice, product
from pathlib import Path
from typing import Any

import numpy as np
from gguf import TokenType

from boltvoice.errors import InputError
from boltvoice.models.gguf.header import Strings, read_header
from boltvoice.models.tokenizer.pretokenizer import SPACE

_CONTROL = {
    0: "<pad>",
    1: "<eos>",
    2: "<bos>",
    3: "<unk>",
    4: "<mask>",
    46: "<|tool>",
    47: "<tool|>",
    98: "<|think|>",
    105: "<|turn>",
    106: "<turn|>",
}
USER_DEFINED = {
    48: "<|tool_call>",
    49: "<tool_call|>",
    50: "<|tool_response>",
    51: "<tool_response|>",
    52: '<|"|>',
    100: "<|channel>",
    101: "<channel|>",
}


def copied_vocabulary(path: Path) -> dict[str, Any]:
    """Return the tokenizer's keys in a GGUF.

    Its chat template is left out, since it may describe another model.
    """
    metadata = read_header(path).metadata
    if str(metadata.get("tokenizer.ggml.model")) != "gemma4" or "tokenizer.ggml.tokens" not in metadata:
        raise InputError(f"{path} does not hold Gemma 4's vocabulary. Give a GGUF that does, or none.")
    return {key: value for key, value in metadata.items() if key.startswith("tokenizer.ggml.")}


def synthetic_vocabulary(size: int) -> dict[str, Any]:
    """Bolt's control tokens at Bolt's ids, a token for every byte, and then short runs of letters."""
    marked = _CONTROL | USER_DEFINED
    tokens = [marked.get(index, f"<unused{index}>") for index in range(max(marked) + 1)]
    types = np.full(size, TokenType.NORMAL, np.int32)
    types[list(_CONTROL)] = TokenType.CONTROL
    types[list(USER_DEFINED)] = TokenType.USER_DEFINED
    types[len(tokens) : len(tokens) + 256] = TokenType.BYTE
    tokens += [f"<0x{byte:02X}>" for byte in range(256)]
    tokens += ["\n", SPACE, *string.ascii_letters, *string.digits, *string.punctuation]

    letters = string.ascii_lowercase
    runs = ("".join(run) for more in count(1) for run in product(SPACE + letters, *[letters] * more))
    words = list(islice(runs, size - len(tokens)))
    merges = (f"{word[:cut]} {word[cut:]}" for word in words for cut in range(1, min(len(word), 3)))
    return {
        "tokenizer.ggml.model": "gemma4",
        "tokenizer.ggml.tokens": Strings.pack(tokens + words),
        "tokenizer.ggml.token_type": types,
        "tokenizer.ggml.merges": Strings.pack(merges),
        "tokenizer.ggml.padding_token_id": tokens.index("<pad>"),
        "tokenizer.ggml.eos_token_id": tokens.index("<eos>"),
        "tokenizer.ggml.bos_token_id": tokens.index("<bos>"),
        "tokenizer.ggml.unknown_token_id": tokens.index("<unk>"),
        "tokenizer.ggml.mask_token_id": tokens.index("<mask>"),
        "tokenizer.ggml.add_space_prefix": False,
        "tokenizer.ggml.add_bos_token": True,
    }
