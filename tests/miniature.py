"""A Gemma 4 text model small enough to train in a test, as a Hugging Face folder. Written without torch."""

import json

import numpy as np
from gguf import TokenType
from safetensors.numpy import save_file

from boltvoice.models.tokenizer.twin_vocabulary import synthetic_vocabulary

VOCABULARY, LAYERS, SHARED_LAYERS, WINDOW = 1024, 6, 2, 16
HEADS, SLIDING_HEAD, GLOBAL_HEAD = 2, 32, 64


def write_miniature_gemma(folder, *, width=64, per_layer_width=16, seed=0):
    """Sliding and global layers alternate, and the last two read earlier layers' caches. Returns `folder`."""
    folder.mkdir(parents=True, exist_ok=True)
    vocabulary = synthetic_vocabulary(VOCABULARY)  # It has Bolt's control tokens at Bolt's ids.
    files = {"config.json": _config(width, per_layer_width), **tokenizer_files(vocabulary)}
    for name, content in files.items():
        (folder / name).write_text(json.dumps(content), encoding="utf-8")
    random = np.random.default_rng(seed)
    weights = {
        f"model.{name}": _values(name, shape, random) for name, shape in _shapes(width, per_layer_width)
    }
    save_file(weights, folder / "model.safetensors", {"format": "pt"})
    return folder


def _config(width, per_layer_width):
    return {
        "architectures": ["Gemma4ForCausalLM"],
        "model_type": "gemma4_text",
        "dtype": "float32",
        "vocab_size": VOCABULARY,
        "vocab_size_per_layer_input": VOCABULARY,
        "hidden_size": width,
        "hidden_size_per_layer_input": per_layer_width,
        "intermediate_size": 2 * width,
        "num_hidden_layers": LAYERS,
        "num_kv_shared_layers": SHARED_LAYERS,
        "layer_types": ["sliding_attention", "full_attention"] * (LAYERS // 2),
        "sliding_window": WINDOW,
        "num_attention_heads": HEADS,
        "num_key_value_heads": 1,
        "head_dim": SLIDING_HEAD,
        "global_head_dim": GLOBAL_HEAD,
        "max_position_embeddings": 8192,
        "final_logit_softcapping": 30.0,
        "tie_word_embeddings": True,
        "pad_token_id": 0,
        "eos_token_id": [1, 106, 50],
        "bos_token_id": 2,
    }


def tokenizer_files(keys):
    """Gemma's tokenizer as Hugging Face stores it, from a vocabulary in GGUF's keys."""
    tokens, types = keys["tokenizer.ggml.tokens"], keys["tokenizer.ggml.token_type"]
    flags = dict.fromkeys(("single_word", "lstrip", "rstrip", "normalized"), False)
    space = {"type": "Replace", "pattern": {"String": "▁"}, "content": " "}
    tokenizer = {
        "version": "1.0",
        "added_tokens": [
            {"id": index, "content": token, "special": True, **flags}
            for index, token in enumerate(tokens)
            if types[index] in (TokenType.CONTROL, TokenType.USER_DEFINED)
        ],
        "normalizer": {"type": "Replace", "pattern": {"String": " "}, "content": "▁"},
        "pre_tokenizer": None,
        "post_processor": None,
        "decoder": {"type": "Sequence", "decoders": [space, {"type": "ByteFallback"}, {"type": "Fuse"}]},
        "model": {
            "type": "BPE",
            "unk_token": "<unk>",
            "byte_fallback": True,
            "vocab": {token: index for index, token in enumerate(tokens)},
            "merges": [merge.split(" ") for merge in keys["tokenizer.ggml.merges"]],
        },
    }
    named = {f"{role}_token": f"<{role}>" for role in ("bos", "eos", "pad", "unk", "mask")}
    return {
        "tokenizer.json": tokenizer,
        "tokenizer_config.json": {"tokenizer_class": "GemmaTokenizer", **named},
    }


def _shapes(width, per_layer):
    yield "embed_tokens.weight", (VOCABULARY, width)
    yield "embed_tokens_per_layer.weight", (VOCABULARY, LAYERS * per_layer)
    yield "per_layer_model_projection.weight", (LAYERS * per_layer, width)
    yield "per_layer_projection_norm.weight", (per_layer,)
    yield "norm.weight", (width,)
    for layer in range(LAYERS):
        head = GLOBAL_HEAD if layer % 2 else SLIDING_HEAD
        block = {
            "self_attn.q_proj": (HEADS * head, width),
            "self_attn.q_norm": (head,),
            "self_attn.o_proj": (width, HEADS * head),
            "mlp.gate_proj": (2 * width, width),
            "mlp.up_proj": (2 * width, width),
            "mlp.down_proj": (width, 2 * width),
            "per_layer_input_gate": (per_layer, width),
            "per_layer_projection": (width, per_layer),
            "post_per_layer_input_norm": (width,),
        }
        for norm in ("input", "post_attention", "pre_feedforward", "post_feedforward"):
            block[f"{norm}_layernorm"] = (width,)
        if layer < LAYERS - SHARED_LAYERS:
            block |= {f"self_attn.{x}_proj": (head, width) for x in "kv"} | {"self_attn.k_norm": (head,)}
        yield from ((f"layers.{layer}.{name}.weight", shape) for name, shape in block.items())
        yield f"layers.{layer}.layer_scalar", (1,)


def _values(name, shape, random):
    """No two tensors are alike, not even the norms, so that mixing any two up changes the output."""
    if len(shape) == 2:
        return (random.standard_normal(shape) * shape[1] ** -0.5).astype(np.float32)
    # Gemma 4 leaves the scaling of attention to the queries' norm.
    scale = shape[0] ** -0.5 if "q_norm" in name else 1
    return (scale * random.uniform(0.6, 1.4, shape)).astype(np.float32)
