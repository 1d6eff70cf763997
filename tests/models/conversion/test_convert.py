import json
import shutil
from dataclasses import replace

import numpy as np
import pytest
from safetensors.numpy import load_file, save_file

from boltvoice.errors import InputError
from boltvoice.models.builds import find_build
from boltvoice.models.catalog import resolve
from boltvoice.models.conversion.convert import folder_source, write_unquantized
from boltvoice.models.files import DiskFullError
from boltvoice.models.folders import checkpoint_folder
from boltvoice.models.gguf.header import read_header
from boltvoice.models.gguf.quantize import Type
from boltvoice.models.memory.footprint import footprint
from boltvoice.models.memory.machine import Machine
from boltvoice.models.memory.plan import Wishes, make_plan
from boltvoice.models.shapes import BOLT, model_metadata, model_tensors
from tests.miniature import VOCABULARY, WINDOW
from tests.models.local_hub import files_under
from tests.training.calibration.reading import logits_in_llama_cpp

# llama.cpp keeps its cache and its table of GELU in 16 bits, whatever the weights are in.
TOLERANCE = 0.05
PROMPT = np.random.default_rng(0).integers(200, VOCABULARY, 3 * WINDOW).tolist()


@pytest.fixture
def folder(miniature_gemma, tmp_path):
    """A copy to spoil."""
    return shutil.copytree(miniature_gemma, tmp_path / "my model")


def edit_json(path, **changes):
    path.write_text(json.dumps(json.loads(path.read_bytes()) | changes), encoding="utf-8")


def edit_weights(folder, edit):
    weights = {name: values.copy() for name, values in load_file(folder / "model.safetensors").items()}
    edit(weights)
    save_file(weights, folder / "model.safetensors")


def logits_in_transformers(folder):
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    model = transformers.AutoModelForCausalLM.from_pretrained(folder, dtype=torch.float32)
    with torch.no_grad():
        return model(torch.tensor([PROMPT])).logits[0].numpy()


def distance(source, expected, out):
    write_unquantized(source, out, Type.F32)
    return np.abs(logits_in_llama_cpp(out, PROMPT) - expected).max()


def swapped(source, one, other):
    names = {f"{one}.weight": f"{other}.weight", f"{other}.weight": f"{one}.weight"}

    def floats(tensor, start, stop):
        return source.floats(replace(tensor, name=names.get(tensor.name, tensor.name)), start, stop)

    return replace(source, floats=floats)


def test_gemma_has_the_logits_of_transformers_unless_two_tensors_are_swapped(miniature_gemma, tmp_path):
    source, expected = folder_source(miniature_gemma), logits_in_transformers(miniature_gemma)
    distances = {"none": distance(source, expected, tmp_path / "right.gguf")}
    for one, other in [
        ("blk.0.attn_k", "blk.0.attn_v"),
        ("blk.3.attn_q_norm", "blk.5.attn_q_norm"),
        ("blk.4.post_norm", "blk.4.post_ffw_norm"),
        ("blk.5.ffn_gate", "blk.5.ffn_up"),
    ]:
        distances[one] = distance(swapped(source, one, other), expected, tmp_path / f"{one}.gguf")
    assert distances.pop("none") < TOLERANCE < min(distances.values())


def test_tiny_has_the_logits_of_transformers_unless_two_tensors_are_swapped(tmp_path):
    pytest.importorskip("torch")
    folder = checkpoint_folder("tiny")
    source, expected = folder_source(folder), logits_in_transformers(folder)
    right = distance(source, expected, tmp_path / "right.gguf")
    wrong = distance(
        swapped(source, "blk.15.attn_norm", "blk.16.attn_norm"), expected, tmp_path / "wrong.gguf"
    )
    assert right < TOLERANCE < wrong


@pytest.mark.parametrize("family", ["gemma", "llama"])
def test_other_shapes_convert_as_transformers_saves_them(family, miniature_gemma, tmp_path):
    """In shards and in bfloat16, with a head of their own."""
    torch, transformers = pytest.importorskip("torch"), pytest.importorskip("transformers")
    tokenizer = json.loads((miniature_gemma / "tokenizer.json").read_bytes())
    if family == "gemma":
        config = transformers.AutoConfig.from_pretrained(miniature_gemma, use_double_wide_mlp=True)
        config.final_logit_softcapping = None
    else:
        rope = {"factor": 8.0, "low_freq_factor": 1.0, "high_freq_factor": 4.0, "rope_theta": 500.0}
        config = transformers.LlamaConfig(
            **{"vocab_size": VOCABULARY + 8, "hidden_size": 64, "intermediate_size": 96, "head_dim": 48},
            **{"num_hidden_layers": 2, "num_attention_heads": 4, "num_key_value_heads": 2},
            rope_parameters={"rope_type": "llama3", "original_max_position_embeddings": 32, **rope},
        )
        words = r"[^\r\n\p{L}\p{N}]?\p{L}+|\p{N}{1,3}|\s+"
        tokenizer["pre_tokenizer"] = {"type": "Split", "pattern": {"Regex": words}}
    config.tie_word_embeddings, config.initializer_range = False, 0.1
    torch.manual_seed(0)
    model = transformers.AutoModelForCausalLM.from_config(config, dtype=torch.bfloat16)
    for name, weight in model.named_parameters():
        if "q_norm" in name:
            weight.data /= 8
    model.save_pretrained(tmp_path / "saved", max_shard_size="200KB")
    (tmp_path / "saved" / "tokenizer.json").write_text(json.dumps(tokenizer), encoding="utf-8")
    assert (tmp_path / "saved" / "model.safetensors.index.json").exists()
    expected = logits_in_transformers(tmp_path / "saved")
    assert distance(folder_source(tmp_path / "saved"), expected, tmp_path / "out.gguf") < TOLERANCE


def test_a_multimodal_checkpoint_gives_its_text_model(folder, tmp_path):
    def wrap(weights):
        for name in list(weights):
            weights[name.replace("model.", "model.language_model.", 1)] = weights.pop(name)
        weights["model.language_model.layers.5.self_attn.k_proj.weight"] = np.ones((64, 64), np.float32)
        weights["model.vision_tower.patch_embedder.position_ids"] = np.arange(4)
        weights["model.audio_tower.layers.0.input_max"] = np.array(1, np.float32)
        weights["lm_head.weight"] = weights["model.language_model.embed_tokens.weight"].copy()

    def contents():
        source = folder_source(folder)
        return {each: source.floats(each, 0, 1).tobytes() for each in source.tensors}

    plain = contents()
    edit_weights(folder, wrap)
    config = {"model_type": "gemma4", "text_config": json.loads((folder / "config.json").read_bytes())}
    (folder / "config.json").write_text(json.dumps(config), encoding="utf-8")
    assert contents() == plain


def test_a_tied_head_that_was_trained_apart_is_kept(folder):
    edit_weights(folder, lambda w: w.update({"lm_head.weight": w["model.embed_tokens.weight"] + 1}))
    assert "output.weight" in {tensor.name for tensor in folder_source(folder).tensors}


def test_bolt_in_16_bits_can_give_its_rollouts_on_a_16_gb_machine():
    tensors = [replace(each, type=Type.BF16) if each.shape[1:] else each for each in model_tensors(BOLT)]
    bolt = footprint("bolt", model_metadata(BOLT), tensors)
    assert bolt.size > 14e9
    assert make_plan(bolt, Machine(16 * 10**9, 12 * 10**9), Wishes(context=1024, slots=8)).fits


def test_a_folder_is_converted_once_and_again_when_it_changes(folder, empty_home):
    assert find_build(str(folder)).path is None and not empty_home.exists()
    first = resolve(str(folder))
    written = first.path.stat().st_mtime_ns
    assert first.name == "my model" and find_build(str(folder)).path == first.path
    assert resolve(str(folder)).path.stat().st_mtime_ns == written
    assert {tensor.type for tensor in read_header(first.path).tensors} == {Type.BF16, Type.F32}

    (folder / "chat_template.jinja").write_text("{{ messages }}", encoding="utf-8-sig")
    second = resolve(str(folder)).path
    assert read_header(second).chat_template == "{{ messages }}"
    edit_weights(folder, lambda weights: weights["model.norm.weight"].fill(2))
    third = resolve(str(folder)).path
    assert third != second and files_under(empty_home) == [third.name]


def test_a_folder_without_room_leaves_nothing(folder, empty_home, free_disk):
    free_disk(1000)
    with pytest.raises(DiskFullError):
        resolve(str(folder))
    assert files_under(empty_home) == []


def cut_short(folder):
    path = folder / "model.safetensors"
    path.write_bytes(path.read_bytes()[:-10])


SPOILED = {
    "'qwen3'": lambda folder: edit_json(folder / "config.json", model_type="qwen3"),
    "enable_moe_block": lambda folder: edit_json(folder / "config.json", enable_moe_block=True),
    "num_hidden_layers": lambda folder: edit_json(folder / "config.json", num_hidden_layers=10**9),
    "sliding and a global": lambda folder: edit_json(folder / "config.json", num_kv_shared_layers=3),
    "already quantized": lambda folder: edit_json(folder / "config.json", quantization_config={"bits": 4}),
    "of shape": lambda folder: edit_json(folder / "config.json", intermediate_size=96),
    "not a JSON object": lambda folder: (folder / "config.json").write_bytes(b"[]"),
    "no config.json": lambda folder: (folder / "config.json").unlink(),
    "LoRA": lambda folder: (folder / "model.safetensors").rename(folder / "adapter_config.json"),
    "tokenizer.json": lambda folder: (folder / "tokenizer.json").unlink(),
    "is damaged": lambda folder: edit_json(folder / "tokenizer.json", added_tokens=[1]),
    "cut off": cut_short,
    "no weights for output_norm": lambda folder: edit_weights(folder, lambda w: w.pop("model.norm.weight")),
    "impossible numbers": lambda folder: edit_weights(folder, lambda w: w["model.norm.weight"].fill(np.nan)),
}


@pytest.mark.parametrize("words", SPOILED)
def test_a_spoiled_folder_is_refused_and_leaves_nothing(words, folder, empty_home):
    SPOILED[words](folder)
    with pytest.raises(InputError, match=words):
        resolve(str(folder))
    assert files_under(empty_home) == []
