from boltvoice.models.hub.download import repo_folder
from boltvoice.speech.whisper import conversion, store


def test_a_pull_without_a_gpu_leaves_what_one_needs_offline(empty_home, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    monkeypatch.setattr(store, "has_gpu", lambda: False)
    monkeypatch.setattr(conversion, "_convert", lambda *_: None)  # The `speech` fixture converts for real.
    download = repo_folder("openai/whisper-tiny")
    download.mkdir(parents=True)
    for name in conversion._FILES:
        (download / name).touch()

    store.prepare("tiny")
    assert download.exists() and len(list(download.parent.glob("whisper-*"))) == 1
    monkeypatch.setattr(store, "has_gpu", lambda: True)
    store.prepare("tiny")
    assert not download.exists() and len(list(download.parent.glob("whisper-*"))) == 2
