"""Converts OpenAI's Whisper weights from the hub, without torch."""

import json
import logging
import shutil
from collections.abc import Mapping
from pathlib import Path
from typing import Literal

import numpy as np
from safetensors import safe_open
from tokenizers import Tokenizer

from boltvoice.models.files import build_once, require_disk
from boltvoice.models.hub.download import discard, fetch
from boltvoice.speech.audio import Samples
from boltvoice.speech.whisper.spectrogram import mel_filters

Format = Literal["onnx", "ctranslate2"]

logger = logging.getLogger(__name__)

_FILES = ("config.json", "generation_config.json", "tokenizer.json", "model.safetensors")


def build(repo: str, format: Format, folder: Path, *, keep_sources: bool) -> None:
    def make(partial: Path) -> None:
        # Under the folder's lock, so that a process that waits for it does not fetch what this one deletes.
        sources = {name: fetch(repo, name) for name in _FILES}
        require_disk(folder, sources["model.safetensors"].stat().st_size * 2 // 3)
        logger.info("Converting %s.", repo)
        partial.mkdir()
        _convert(sources, format, partial)
        for path in () if keep_sources else sources.values():
            discard(path)

    build_once(folder, make)


def _convert(sources: Mapping[str, Path], format: Format, folder: Path) -> None:
    config = json.loads(sources["config.json"].read_bytes())
    for name in ("generation_config.json", "tokenizer.json"):
        shutil.copyfile(sources[name], folder / name)
    np.save(folder / "mel_filters.npy", mel_filters(config["num_mel_bins"]))

    with safe_open(sources["model.safetensors"], framework="numpy") as weights:

        def tensor(name: str) -> Samples:
            return np.asarray(weights.get_tensor(f"model.{name}"), dtype=np.float32)

        if format == "onnx":
            from boltvoice.speech.whisper import onnx_graphs  # Only a conversion needs the `onnx` library.

            layers = config["encoder_layers"], config["decoder_layers"]
            onnx_graphs.write_encoder(tensor, *layers, folder / "encoder.onnx")
            onnx_graphs.write_decoder(tensor, config["decoder_layers"], folder / "decoder.onnx")
            np.save(folder / "embeddings.npy", tensor("decoder.embed_tokens.weight").astype(np.float16))
        else:
            from boltvoice.speech.whisper import ctranslate2_model  # It needs the `cuda` extra.

            tokenizer = Tokenizer.from_file(str(sources["tokenizer.json"]))
            # One token is the empty string, and CTranslate2 knows a multilingual model by it.
            known = {index: token for token, index in tokenizer.get_vocab().items()}
            tokens = [known.get(index, f"<|{index}|>") for index in range(config["vocab_size"])]
            generation = json.loads(sources["generation_config.json"].read_bytes())
            ctranslate2_model.write_model(tensor, config, generation, tokens, folder)
