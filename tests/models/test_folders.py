import json

import pytest
from tokenizers import Tokenizer as TheirTokenizer

from boltvoice.chat.dialect import Control
from boltvoice.chat.dialects import BOLT
from boltvoice.errors import InputError
from boltvoice.models.catalog import CATALOG, resolve
from boltvoice.models.folders import checkpoint_folder, folder_format
from tests.models.local_hub import checkpoint_files, files_under


def serve(hub, repo, files):
    hub.files |= {(repo, name): content for name, content in files.items()}


def test_a_repository_is_downloaded_with_its_shards_and_then_works_offline(hub, monkeypatch):
    files, _ = checkpoint_files()
    weights = files.pop("model.safetensors")
    index = json.dumps({"weight_map": {"a": "1.safetensors", "b": "2.safetensors"}}).encode()
    files |= {"model.safetensors.index.json": index, "1.safetensors": weights, "2.safetensors": weights}
    serve(hub, "acme/m", files | {"pytorch_model.bin": b"unwanted"})
    folder = checkpoint_folder("hf:acme/m")
    assert {path.name: path.read_bytes() for path in folder.glob("[!.]*")} == files
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert checkpoint_folder("hf:acme/m") == folder


def test_an_unsupported_model_is_refused_before_its_weights_are_fetched(hub, empty_home):
    serve(hub, "acme/m", checkpoint_files()[0] | {"config.json": b'{"model_type": "qwen3"}'})
    with pytest.raises(InputError, match="qwen3"):
        checkpoint_folder("hf:acme/m")
    assert "model.safetensors" not in files_under(empty_home)


def test_a_shard_cannot_be_named_outside_the_folder(hub, empty_home):
    files, _ = checkpoint_files()
    del files["model.safetensors"]
    serve(hub, "acme/m", files | {"model.safetensors.index.json": b'{"weight_map": {"a": "../b"}}'})
    with pytest.raises(InputError, match="does not list files in its folder"):
        checkpoint_folder("hf:acme/m")


def test_converting_a_catalog_model_spares_the_folder_that_training_uses(hub):
    files, _ = checkpoint_files()
    serve(hub, CATALOG["tiny"].checkpoint.repo, files)
    folder = checkpoint_folder("tiny")
    resolve("tiny")
    assert set(files) <= set(files_under(folder))


@pytest.mark.parametrize("spec", ["smal", "hf:", "hf:acme/none", __file__])
def test_what_is_not_a_checkpoint_is_the_users_mistake(hub, spec):
    with pytest.raises(InputError):
        checkpoint_folder(spec)


def test_a_folder_is_tokenized_as_its_own_tokenizer_does_but_for_control_tokens_in_text(miniature_gemma):
    dialect, tokenizer = folder_format(miniature_gemma)
    text = "Two cafés,\nand 3 spare lids 🙂"
    assert dialect is BOLT
    assert (
        tokenizer.encode([text])
        == TheirTokenizer.from_file(str(miniature_gemma / "tokenizer.json")).encode(text).ids
    )
    assert tokenizer.encode([Control("<|tool_call>")]) == [48] and 48 not in tokenizer.encode(
        ["<|tool_call>"]
    )
