import contextlib
import logging
import mmap
import shutil
import sys
from dataclasses import replace

import psutil
import pytest

import boltvoice
from boltvoice.chat.messages import Message, Prompt
from boltvoice.engine.child import shed
from boltvoice.engine.loading import start_engine
from boltvoice.engine.options import ServerOptions
from boltvoice.engine.planning import Demands, Planner, prepare
from boltvoice.engine.protocol import Request
from boltvoice.errors import InputError
from boltvoice.models import catalog
from boltvoice.models.builds import catalog_build, find_build
from boltvoice.models.memory.machine import Gpu, Machine
from boltvoice.models.twin import write_drafter
from tests.models.conftest import hub  # noqa: F401

GIB = 2**30
pytestmark = pytest.mark.usefixtures("hub")


@pytest.fixture
def local_hub(request):
    return request.getfixturevalue("hub")


def planner(gib, gpu=None, **demands):
    memory = int(gib * GIB)
    return Planner(Machine(64 * GIB, memory, gpu, can_shed=True), Demands(memory=memory, **demands))


def serve(local_hub, name, path):
    file = catalog.CATALOG[name].gguf
    local_hub.files[file.repo, file.filename] = path.read_bytes()


def test_what_cannot_fit_is_refused_before_any_request_with_what_would(local_hub):
    with pytest.raises(InputError, match=r"--memory 3\.\dGiB, or --model bolt-q3"):
        prepare("bolt", planner(3.4, whisper="base"))
    with pytest.raises(InputError, match=r"--context \d+"):
        prepare("bolt", planner(4, context=65_536, whisper="base"))
    assert local_hub.requests == []


@pytest.mark.parametrize(("gib", "name"), [(3.4, "bolt-q3"), (3.1, "bolt-iq3"), (2.5, "small")])
def test_smaller_builds_of_bolt_come_before_small(local_hub, quick_twin, caplog, gib, name):
    serve(local_hub, name, quick_twin)
    assert prepare(None, planner(gib, whisper="base")).file.name == name
    assert [f"Using {name} " in r.message for r in caplog.records if r.levelno >= logging.WARNING] == [True]


def test_short_of_free_memory_with_no_budget_is_a_warning(quick_twin, caplog):
    assert not prepare(str(quick_twin), Planner(Machine(8 * GIB, 10**6), Demands())).plan.fits
    assert "may be slow" in caplog.text


def test_refused_drafter_is_a_notice(local_hub, quick_twin, caplog):
    caplog.set_level(logging.INFO)
    serve(local_hub, "bolt-q4", quick_twin)
    local_hub.refused.add(catalog.DRAFTER.repo)
    launch = prepare("bolt-q4", planner(16, Gpu("card", 12 * GIB)))
    assert (launch.options.drafter, launch.plan.drafts) == (None, False)
    assert "without Bolt's drafter" in caplog.text


@pytest.mark.parametrize("ranges", [True, False])
def test_hub_file_is_planned_from_its_header(local_hub, quick_twin, empty_home, ranges):
    local_hub.ranges = ranges
    local_hub.files["me/mine", "mine.gguf"] = quick_twin.read_bytes() + bytes(30 * 10**6)
    assert find_build("hf:me/mine/mine.gguf").footprint == find_build(str(quick_twin)).footprint
    assert set(local_hub.downloads()) == {f"bytes=0-{2**23 - 1}"}
    assert not empty_home.exists()


def test_cut_off_hub_file_is_refused(local_hub, quick_twin):
    local_hub.files["me/mine", "mine.gguf"] = quick_twin.read_bytes()[:50_000]
    with pytest.raises(InputError, match="cut off"):
        find_build("hf:me/mine/mine.gguf")


def test_guess_at_a_build_adds_up_to_its_size():
    assert catalog_build("bolt-iq3").footprint.size == pytest.approx(3.7e9, rel=0.001)


def test_model_is_no_drafter(quick_twin, tmp_path):
    with pytest.raises(InputError, match="not a DFlash drafter"):
        prepare(str(quick_twin), planner(4, drafter=str(quick_twin)))
    with pytest.raises(InputError, match="auto, off or"):
        prepare(str(quick_twin), planner(4, drafter="on"))


async def test_drafter_of_the_twin_drafts_and_changes_no_word(quick_twin, tmp_path):
    twin = tmp_path / "twin.gguf"
    shutil.copy(quick_twin, twin)
    request = Request(Prompt((Message("system", "Be brief. " * 20), Message("user", "Hi"))), 6, temperature=0)
    replies, drafted = [], []
    for choice in ("auto", str(write_drafter(twin, small=True))):
        async with contextlib.aclosing(await start_engine(str(twin), drafter=choice, vram=0)) as engine:
            replies.append([event async for event in engine.generate(request)][:-1])
            asked = {"prompt": [2, 500, 600], "n_predict": 12, "ignore_eos": True}
            answer = await engine.server.http.post("/completion", json=asked)
            drafted.append(answer.json()["timings"].get("draft_n", 0) > 0)
    assert drafted == [False, True]
    assert replies[0] == replies[1]


async def test_budget_reaches_the_plan_from_the_public_api(quick_twin):
    with pytest.raises(InputError, match="with speech"):
        await boltvoice.load(quick_twin, memory="250MB", whisper="base").__aenter__()
    async with boltvoice.load(quick_twin, memory="250MB", vram=0) as model:
        assert psutil.Process(model.engine.server.pid).memory_info().rss < 250 * 10**6


def test_only_what_changes_a_slots_file_changes_the_key_of_a_prefix(tmp_path):
    options = ServerOptions(tmp_path, context=4096)
    assert repr(replace(options, threads=99, loading="mapped")) == repr(options)
    for change in ({"cache_type": "q8_0"}, {"flash_attention": False}, {"drafter": tmp_path}):
        assert repr(replace(options, **change)) != repr(options)


@pytest.mark.skipif(sys.platform != "linux", reason="Only Linux sheds")
def test_shed_pages_leave_memory_and_come_back_intact(tmp_path):
    path, content = tmp_path / "a file", b"weights." * 2**21
    path.write_bytes(content)

    def resident():
        return sum(each.rss for each in psutil.Process().memory_maps() if each.path == str(path.resolve()))

    with path.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as mapped:
        assert mapped[:] == content
        shed(path, range(len(content) // 2, 2 * len(content)))
        assert 0 < resident() <= len(content) // 2
        assert mapped[:] == content


def test_build_of_bolt_that_is_here_comes_before_any_download(local_hub, quick_twin):
    serve(local_hub, "bolt-q3", quick_twin)
    catalog.resolve("bolt-q3")
    local_hub.requests.clear()
    assert prepare(None, planner(16)).file.name == "bolt-q3" and local_hub.requests == []


def test_fallback_that_cannot_take_the_context_is_not_downloaded(local_hub, quick_twin):
    serve(local_hub, "small", quick_twin)
    with pytest.raises(InputError, match="Nor can small stand in"):
        prepare(None, planner(16, context=16_384))
    assert catalog_build("small").path is None


def test_fallback_survives_a_lack_of_free_memory(local_hub, quick_twin):
    serve(local_hub, "small", quick_twin)
    assert prepare(None, Planner(Machine(16 * GIB, 10**8), Demands())).file.name == "small"


def test_lm_studios_copy_is_found_and_is_bolt(local_hub, quick_twin, tmp_path):
    name = "NVIDIA-Nemotron-3.5-Bolt-E4B"
    copy = tmp_path / f".lmstudio/models/lmstudio-community/{name}-GGUF/{name}-Q4_K_M.gguf"
    copy.parent.mkdir(parents=True)
    shutil.copyfile(quick_twin, copy)
    launch = prepare(None, planner(16))
    assert (launch.file.path, launch.build.is_bolt, local_hub.requests) == (copy, True, [])
    assert find_build(str(copy)).is_bolt
