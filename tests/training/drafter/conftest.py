import pytest


@pytest.fixture(scope="session")
def drafter_home(tmp_path_factory):
    return tmp_path_factory.mktemp("drafter-home")


@pytest.fixture(autouse=True)
def conversions_kept_apart(drafter_home, monkeypatch):
    monkeypatch.setenv("BOLTVOICE_HOME", str(drafter_home))


@pytest.fixture(scope="session")
def gemma(miniature_gemma):
    """The miniature as a `Target`, and in PyTorch."""
    torch = pytest.importorskip("torch")
    from boltvoice.training.drafter.target import find_target
    from boltvoice.training.weights import load_model

    return find_target(str(miniature_gemma)).target, load_model(miniature_gemma, torch.float32)
