import shutil
import threading

import pytest

from boltvoice.models.twin import write_twin
from tests.models.local_hub import LocalHub


@pytest.fixture
def hub(empty_home, tmp_path, monkeypatch):
    """A local hub, on a machine where no program has downloaded anything."""
    server = LocalHub()
    threading.Thread(target=server.serve_forever, args=(0.01,), daemon=True).start()
    for variable in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(variable, str(tmp_path))
    for variable in ("HF_HUB_OFFLINE", "HF_HOME", "HF_HUB_CACHE", "XDG_CACHE_HOME", "OLLAMA_MODELS"):
        monkeypatch.delenv(variable, raising=False)
    monkeypatch.setenv("HF_ENDPOINT", server.url)
    monkeypatch.setenv("HF_TOKEN", "for-tests")
    monkeypatch.setenv("NO_PROXY", "127.0.0.1")
    monkeypatch.setattr("boltvoice.models.hub.stores._OLLAMA_SERVICE_STORE", tmp_path / "service")
    monkeypatch.setattr("boltvoice.models.hub.download._RETRY_PAUSES_SECONDS", (0, 0))
    monkeypatch.setattr("boltvoice.models.hub.api._BACKOFF_SECONDS", (0, 0, 0))
    yield server
    server.shutdown()
    server.server_close()


@pytest.fixture
def free_disk(monkeypatch):
    """A function that sets how many bytes every disk reports as free."""
    real = shutil.disk_usage
    return lambda free: monkeypatch.setattr(shutil, "disk_usage", lambda path: real(path)._replace(free=free))


@pytest.fixture(scope="session")
def synthetic_twin(tmp_path_factory):
    path = tmp_path_factory.mktemp("synthetic") / "twin.gguf"
    write_twin(path, small=True)
    return path
