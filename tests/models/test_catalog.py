import logging

import numpy as np
import pytest
from gguf import GGUFReader, quants

from boltvoice.errors import InputError, ModelUnavailableError
from boltvoice.models.catalog import CATALOG, Entry, resolve
from boltvoice.models.files import DiskFullError
from boltvoice.models.hub.api import HubFile
from tests.models.local_hub import checkpoint_files, files_under


@pytest.fixture
def publish(hub, synthetic_twin):
    return lambda repo, filename: hub.files.update({(repo, filename): synthetic_twin.read_bytes()})


@pytest.fixture
def only_small(hub, publish):
    hub.refused.add(CATALOG["bolt"].gguf.repo)
    publish(CATALOG["small"].gguf.repo, CATALOG["small"].gguf.filename)


@pytest.fixture
def warnings(caplog, monkeypatch):
    logger = logging.getLogger("boltvoice")
    monkeypatch.setattr(logger, "handlers", [caplog.handler])
    monkeypatch.setattr(logger, "propagate", False)
    return lambda: [record.getMessage() for record in caplog.records if record.levelno >= logging.WARNING]


@pytest.fixture
def tiny_weights(hub):
    files, weights = checkpoint_files()
    hub.files |= {(CATALOG["tiny"].checkpoint.repo, name): content for name, content in files.items()}
    return weights


def test_the_default_is_bolt(publish, monkeypatch, warnings):
    monkeypatch.setitem(CATALOG, "bolt", Entry(HubFile("nvidia/bolt", "bolt.gguf", revision="abc")))
    publish("nvidia/bolt", "bolt.gguf")
    assert resolve(None).name == "bolt"
    assert warnings() == []


def test_only_the_default_falls_back_and_says_why_once(only_small, warnings):
    with pytest.raises(ModelUnavailableError, match="403"):
        resolve("bolt")
    assert resolve(None).name == "small"
    [line] = warnings()
    assert "small" in line and "403" in line and "\n" not in line


def test_the_default_falls_back_when_bolt_has_no_room(only_small, hub, publish, free_disk, warnings):
    hub.refused.clear()
    publish(CATALOG["bolt"].gguf.repo, CATALOG["bolt"].gguf.filename)
    free_disk(3_100_000_000)
    assert resolve(None).name == "small"
    assert "needs 6.2 GB of disk and 3.1 GB is free" in warnings()[0]


def test_the_fallback_works_offline_once_it_is_here(only_small, monkeypatch):
    model = resolve("small")
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert resolve(None) == model


def test_no_network_and_no_model_is_one_message(hub, empty_home, warnings):
    hub.shutdown()
    hub.server_close()
    with pytest.raises(ModelUnavailableError, match="cannot be reached"):
        resolve(None)
    assert warnings() == []
    assert not empty_home.exists()


def test_no_room_for_any_model_is_one_message(only_small, free_disk, empty_home, warnings):
    free_disk(1000)
    with pytest.raises(DiskFullError):
        resolve(None)
    assert warnings() == []
    assert not empty_home.exists()


@pytest.mark.parametrize("has_quantizer", [True, False])
def test_a_conversion_has_the_weights_and_keeps_no_source(
    tiny_weights, hub, empty_home, monkeypatch, has_quantizer
):
    if not has_quantizer:
        monkeypatch.setattr("boltvoice.models.gguf.quantize._ggml_quantizer", lambda: None)
    path = resolve("tiny").path
    assert files_under(empty_home) == [path.name]
    assert has_quantizer or "Q8_0" in path.name
    read = {
        tensor.name: quants.dequantize(tensor.data, tensor.tensor_type) for tensor in GGUFReader(path).tensors
    }
    paired = [head + half + row for head in range(0, 256, 32) for row in range(16) for half in (0, 16)]
    query, value = (tiny_weights[f"model.layers.0.self_attn.{part}_proj"] for part in "qv")
    assert np.abs(read["blk.0.attn_q.weight"] - query[paired]).mean() < 0.08
    assert np.abs(read["blk.0.attn_v.weight"] - value).mean() < 0.02
    assert np.array_equal(read["output_norm.weight"], tiny_weights["model.norm"])
    hub.requests.clear()
    assert resolve("tiny").path == path
    assert hub.requests == []


def test_a_conversion_counts_source_and_result_before_downloading(tiny_weights, hub, free_disk):
    free_disk(CATALOG["tiny"].checkpoint.size + 1)
    with pytest.raises(DiskFullError):
        resolve("tiny")
    assert hub.downloads() == []


def test_a_repository_means_its_q4_k_m_also_offline(publish, monkeypatch):
    for name in ("m-Q8_0.gguf", "m-Q4_K_M.gguf", "mmproj-Q4_K_M.gguf", "README.md"):
        publish("acme/m", name)
    assert resolve("hf:acme/m/m-Q8_0.gguf").name == "m-Q8_0.gguf"
    assert resolve("hf:acme/m").name == "m-Q4_K_M.gguf"
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert resolve("hf:acme/m").name == "m-Q4_K_M.gguf"


def test_a_repository_with_several_models_lists_them(publish):
    publish("acme/m", "a.gguf")
    publish("acme/m", "b.gguf")
    with pytest.raises(InputError, match=r"a\.gguf, b\.gguf"):
        resolve("hf:acme/m")


@pytest.mark.parametrize(
    "spec", ["smal", "", "hf:", "hf:acme", "hf:acme/m/w.bin", "hf:acme/m/m-00001-of-00002.gguf"]
)
def test_a_wrong_name_is_the_users_mistake(hub, spec):
    with pytest.raises(InputError):
        resolve(spec)
    assert hub.requests == []


def test_a_path_is_used_whatever_its_extension_unless_cut_off(synthetic_twin, tmp_path):
    path = tmp_path / "my model.bin"
    path.write_bytes(synthetic_twin.read_bytes())
    assert (resolve(str(path)).name, resolve(str(path)).path) == ("my model.bin", path)
    path.write_bytes(synthetic_twin.read_bytes()[:-100])
    with pytest.raises(InputError, match="cut off"):
        resolve(str(path))


@pytest.mark.parametrize("status", [429, 503])
def test_a_passing_fault_never_changes_the_model(only_small, hub, warnings, status):
    resolve("small")
    hub.faults = [(status, {})] * 9
    with pytest.raises(ModelUnavailableError, match=f"{status}.*Try again"):
        resolve(None)
    assert warnings() == []
