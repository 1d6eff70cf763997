import pytest

from boltvoice.models.download import repo_folder
from boltvoice.speech.whisper import conversion, store


@pytest.mark.parametrize("gpu", [False, True])
def test_the_download_is_deleted_once_every_format_is_made(empty_home, monkeypatch, gpu):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(store, "has_gpu", lambda: gpu)
    monkeypatch.setattr(conversion, "_convert", lambda *_: None)  # The `speech` fixture converts for real.
    download = repo_folder("openai/whisper-tiny")
    download.mkdir(parents=True)
    for name in conversion._FILES:
        (download / name).touch()

    store.model_folder("tiny", "onnx")
    assert download.exists() == gpu
    store.prepare("tiny")
    assert not download.exists() and len(list(download.parent.glob("whisper-*"))) == 1 + gpu
