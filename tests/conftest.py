import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, database=None)
settings.load_profile("seeded")


@pytest.fixture
def empty_home(tmp_path, monkeypatch):
    """A home with nothing in it. Other tests share the user's own, so that models are fetched once."""
    home = tmp_path / "home"
    monkeypatch.setenv("BOLTVOICE_HOME", str(home))
    return home
