import signal
from functools import partial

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


@pytest.fixture(scope="session")
def small_twin(tmp_path_factory):
    """The small twin's path. It has Gemma's real vocabulary where the public data is present."""
    from boltvoice.models.twin import write_twin
    from tests.data import PUBLIC_DATA

    path = tmp_path_factory.mktemp("twin") / "small-twin.gguf"
    vocab = PUBLIC_DATA / "gemma4-vocab" / "ggml-vocab-gemma-4.gguf"
    write_twin(path, vocab=vocab if vocab.exists() else None, small=True)
    return path


@pytest.fixture(scope="session")
def speech():
    """Whisper base and the default English voice."""
    from boltvoice.speech.loading import load_speech

    return load_speech()


@pytest.fixture(scope="session")
def timed_voice():
    """The default voice, with times. While it is held, each `talk` shares its model."""
    from boltvoice.speech.loading import load_voice

    return load_voice(timed=True)


@pytest.fixture(scope="session")
def quick_twin(tmp_path_factory):
    """The small twin with a small synthetic vocabulary, which loads and samples many times faster."""
    from boltvoice.models.twin import write_twin

    path = tmp_path_factory.mktemp("twin") / "quick-twin.gguf"
    write_twin(path, small=True)
    return path


@pytest.fixture(scope="session")
def miniature_gemma(tmp_path_factory):
    """A Hugging Face folder with a very small Gemma 4 text model. Its weights are random. Only read it."""
    from tests.miniature import write_miniature_gemma

    return write_miniature_gemma(tmp_path_factory.mktemp("miniature") / "gemma")


@pytest.fixture(scope="session")
def twin_home(tmp_path_factory):
    return tmp_path_factory.mktemp("twin-home")


@pytest.fixture(scope="session")
async def twin_engine(quick_twin, twin_home):
    """The small twin in llama.cpp, with two slots and its prefixes in a folder of its own."""
    from boltvoice.engine.loading import start_engine

    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("BOLTVOICE_HOME", str(twin_home))
        engine = await start_engine(str(quick_twin), context=8192, slots=2)
    yield engine
    await engine.aclose()


@pytest.fixture
def scripted(twin_engine):
    from tests.scripted import Scripted

    return Scripted(twin_engine)


@pytest.fixture
async def scripted_model(scripted):
    """A `Model` that says what `scripted.say` was given."""
    from boltvoice import Model

    model = Model(scripted)
    yield model
    await model.aclose()


@pytest.fixture
def chat_server(monkeypatch):
    from tests.chat_server import ChatServer

    monkeypatch.delenv("BOLTVOICE_REMOTE_API_KEY", raising=False)
    with ChatServer() as server:
        yield server


@pytest.fixture(scope="session", autouse=True)
def steady_voice():
    """Piper varies its delivery at random. Without that, Whisper hears the same words on every run."""
    from boltvoice.speech import piper

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(
            piper, "SynthesisConfig", partial(piper.SynthesisConfig, noise_scale=0, noise_w_scale=0)
        )
        yield


@pytest.fixture(scope="session", autouse=True)
def ctrl_c_interrupts():
    """A shell starts a job in the background with Ctrl-C ignored, and some tests press it."""
    signal.signal(signal.SIGINT, signal.default_int_handler)
