"""A Hugging Face folder's tokenizer and chat template, as the `tokenizer.` keys of a GGUF."""

import json
from collections.abc import Mapping
from pathlib import Path
from typing import Any

import numpy as np
from gguf import TokenType

from boltvoice.chat.dialects import SMOLLM, choose_dialect
from boltvoice.errors import InputError
from boltvoice.models.conversion.checkpoint import CONFIG, read_json
from boltvoice.models.gguf.header import Strings
from boltvoice.models.tokenizer.twin_vocabulary import USER_DEFINED
from boltvoice.textfiles import read_text

TOKENIZER, TOKENIZER_CONFIG, TEMPLATE = "tokenizer.json", "tokenizer_config.json", "chat_template.jinja"

_MAX_TOKENS = 2**22
_SPECIAL_KEYS = {"bos": "bos", "eos": "eos", "unk": "unknown", "pad": "padding", "mask": "mask"}
# Llama 3's pattern for words is told by its digits, which go in threes.
_LLAMA_3_WORDS = json.dumps(r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|").strip('"')


def read_vocabulary(folder: Path) -> dict[str, Any]:
    """Return the tokenizer keys of a folder, with a token for each row of the model's embeddings."""
    return vocabulary_keys({name: folder / name for name in (CONFIG, TOKENIZER, TOKENIZER_CONFIG, TEMPLATE)})


def vocabulary_keys(files: Mapping[str, Path], *, words: str | None = None) -> dict[str, Any]:
    """As `read_vocabulary`, given the path of each file and, if it is known, `tokenizer.ggml.pre`."""
    config, tokenizer = read_json(files[CONFIG]), read_json(files[TOKENIZER])
    settings = read_json(files[TOKENIZER_CONFIG]) if files[TOKENIZER_CONFIG].exists() else {}
    try:
        keys = _keys(files[TOKENIZER], config.get("text_config") or config, tokenizer, settings, words)
        template = _template(files.get(TEMPLATE), settings)
    except InputError:
        raise
    except (LookupError, TypeError, AttributeError, ValueError, OverflowError) as error:
        folder = files[TOKENIZER].parent
        raise InputError(f"The tokenizer or the config in {folder} is damaged. Save it again.") from error
    named = {f"tokenizer.ggml.{key}": value for key, value in keys.items()}
    return named | ({"tokenizer.chat_template": template} if template else {})


def _keys(
    path: Path,
    config: Mapping[str, Any],
    tokenizer: Mapping[str, Any],
    settings: Mapping[str, Any],
    words: str | None,
) -> dict[str, Any]:
    is_gemma = str(config.get("model_type")).startswith("gemma4")
    added = {token["content"]: token for token in tokenizer["added_tokens"]}
    pre = None if is_gemma else words or _word_pattern(tokenizer, set(added))
    if tokenizer["model"].get("type", "BPE") != "BPE" or not (is_gemma or pre):
        raise InputError(
            f"{path} is not Gemma 4's, SmolLM2's or Llama 3's kind of tokenizer. "
            "Convert the folder with llama.cpp's convert_hf_to_gguf.py, and give the GGUF."
        )
    ids = tokenizer["model"]["vocab"] | {text: token["id"] for text, token in added.items()}
    size = int(config.get("vocab_size", len(ids)))
    if not 0 <= min(ids.values(), default=-1) <= max(ids.values(), default=0) < size <= _MAX_TOKENS:
        raise InputError(f"{path} does not suit a model of {size:,} tokens. Use the model's own tokenizer.")

    tokens, types = [f"[PAD{index}]" for index in range(size)], np.full(size, TokenType.UNUSED, np.int32)
    for text, index in ids.items():
        tokens[index], types[index] = text, _type(text, added.get(text), is_gemma)
    merges = (merge if isinstance(merge, str) else " ".join(merge) for merge in tokenizer["model"]["merges"])
    keys: dict[str, Any] = {"model": "gemma4"} if is_gemma else {"model": "gpt2", "pre": pre}
    keys |= {"tokens": Strings.pack(tokens), "token_type": types, "merges": Strings.pack(merges)}
    for role in _SPECIAL_KEYS if is_gemma else ("bos", "eos"):
        if (index := _special_id(role, config, settings, ids)) is not None:
            keys[f"{_SPECIAL_KEYS[role]}_token_id"] = index
    spacing = {"add_space_prefix": False} if is_gemma else {}
    return keys | spacing | {"add_bos_token": pre != "smollm"}


def _word_pattern(tokenizer: Mapping[str, Any], added: set[str]) -> str | None:
    """Return llama.cpp's name for the pre-tokenizer."""
    # transformers may save SmolLM2's tokenizer as plain GPT-2's, so its own tokens are the surer sign.
    if choose_dialect("llama", added) is SMOLLM:
        return "smollm"
    return "llama-bpe" if _LLAMA_3_WORDS in json.dumps(tokenizer.get("pre_tokenizer")) else None


def _type(text: str, added: Mapping[str, Any] | None, is_gemma: bool) -> TokenType:
    if is_gemma and text in USER_DEFINED.values():  # llama.cpp's own parser must see these in the output.
        return TokenType.USER_DEFINED
    if added and added.get("special"):
        return TokenType.CONTROL
    if is_gemma:  # Its other added tokens, such as runs of line breaks, are ordinary text.
        return TokenType.BYTE if len(text) == 6 and text.startswith("<0x") else TokenType.NORMAL
    return TokenType.USER_DEFINED if added else TokenType.NORMAL


def _special_id(
    role: str, config: Mapping[str, Any], settings: Mapping[str, Any], ids: Mapping[str, int]
) -> int | None:
    token = settings.get(f"{role}_token")
    if (text := token.get("content") if isinstance(token, dict) else token) in ids:
        return ids[str(text)]
    listed = config.get(f"{role}_token_id")
    index = listed[0] if isinstance(listed, list) and listed else listed
    return index if isinstance(index, int) and 0 <= index < len(ids) else None


def _template(path: Path | None, settings: Mapping[str, Any]) -> str | None:
    if path and path.is_file():
        return read_text(path)
    template = settings.get("chat_template")
    if isinstance(template, list):
        template = next((each["template"] for each in template if each["name"] == "default"), None)
    return template if isinstance(template, str) else None
