import hashlib
import random
import types
from concurrent.futures import ThreadPoolExecutor

import pytest

from boltvoice.errors import InputError, ModelUnavailableError
from boltvoice.models.files import DiskFullError
from boltvoice.models.hub import api
from boltvoice.models.hub.download import discard, fetch
from tests.models.local_hub import files_under

FILE = ("acme/voice", "en/model.bin")
CONTENT = random.Random(0).randbytes(100_000)
SHA256 = hashlib.sha256(CONTENT).hexdigest()


@pytest.fixture(autouse=True)
def published(hub):
    hub.files[FILE] = CONTENT


def break_off(hub):
    hub.budget = 60_000
    with pytest.raises(ModelUnavailableError, match="will resume"):
        fetch(*FILE)
    hub.budget = None
    hub.requests.clear()


def test_a_file_is_downloaded_once_with_the_token(hub, empty_home):
    path = fetch(*FILE)
    assert path.read_bytes() == CONTENT
    assert files_under(empty_home) == ["model.bin"]
    assert hub.requests[0][2]["Authorization"] == "Bearer for-tests"
    hub.requests.clear()
    assert fetch(*FILE) == path
    assert hub.requests == []


def test_a_later_run_resumes_and_needs_room_only_for_the_rest(hub, empty_home, free_disk):
    break_off(hub)
    assert "model.bin" not in files_under(empty_home)
    free_disk(40_000)
    assert fetch(*FILE).read_bytes() == CONTENT
    assert set(hub.downloads()) == {"bytes=60000-"}


def test_a_connection_that_keeps_breaking_still_gets_there(hub):
    hub.break_after = 20_000
    assert fetch(*FILE).read_bytes() == CONTENT


def test_a_server_without_ranges_starts_again(hub):
    break_off(hub)
    hub.ranges = False
    assert fetch(*FILE).read_bytes() == CONTENT


def test_a_new_upload_is_not_joined_to_the_old_one(hub, empty_home):
    break_off(hub)
    hub.files[FILE] = CONTENT[::-1]
    assert fetch(*FILE).read_bytes() == CONTENT[::-1]
    assert files_under(empty_home) == ["model.bin"]


def test_a_damaged_download_is_deleted(hub, empty_home):
    hub.corrupt = True
    with pytest.raises(ModelUnavailableError, match="damaged"):
        fetch(*FILE)
    assert files_under(empty_home) == []


def test_too_little_disk_is_refused_before_downloading(hub, empty_home, free_disk):
    free_disk(50_000)
    with pytest.raises(DiskFullError, match=r"needs 100 kB of disk and 50 kB is free.*BOLTVOICE_HOME"):
        fetch(*FILE)
    assert hub.downloads() == []
    assert not empty_home.exists()


def test_a_refusal_and_a_wrong_name_each_say_what_to_do(hub, empty_home):
    with pytest.raises(ModelUnavailableError, match="Check the name"):
        fetch("acme/voice", "absent.bin")
    hub.refused.add("acme/voice")
    with pytest.raises(ModelUnavailableError, match=r"403.*HF_TOKEN"):
        fetch(*FILE)
    assert not empty_home.exists()


def test_offline_mode_makes_no_request(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    with pytest.raises(ModelUnavailableError, match="HF_HUB_OFFLINE"):
        fetch(*FILE)
    assert hub.requests == []


def test_two_at_once_download_it_once(hub):
    with ThreadPoolExecutor() as pool:
        paths = list(pool.map(lambda _: fetch(*FILE), range(3)))
    assert {path.read_bytes() for path in paths} == {CONTENT}
    assert sum("/storage/" in path for _, path, _ in hub.requests) == 1


@pytest.mark.parametrize(
    "place",
    [
        ".cache/huggingface/hub/models--acme--voice/snapshots/abc123/en/model.bin",
        f".cache/huggingface/hub/models--acme--voice/blobs/{SHA256}",
        f".ollama/models/blobs/sha256-{SHA256}",
        ".lmstudio/models/acme/voice/en/model.bin",
    ],
)
def test_another_programs_copy_is_used_in_place_and_kept(hub, tmp_path, monkeypatch, place):
    reference = tmp_path / ".cache/huggingface/hub/models--acme--voice/refs/main"
    for path, content in ((reference, b"abc123"), (tmp_path / place, CONTENT)):
        path.parent.mkdir(parents=True)
        path.write_bytes(content)
    assert fetch(*FILE) == tmp_path / place
    assert hub.downloads() == []
    discard(tmp_path / place)
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    assert fetch(*FILE).read_bytes() == CONTENT


def test_another_programs_copy_of_the_wrong_size_is_passed_over(tmp_path):
    theirs = tmp_path / f".ollama/models/blobs/sha256-{SHA256}"
    theirs.parent.mkdir(parents=True)
    theirs.write_bytes(CONTENT[:10])
    assert fetch(*FILE).read_bytes() == CONTENT


@pytest.mark.parametrize(
    "names", [("../up", "a"), ("acme/voice", "../a"), ("acme/voice", "C:\\a"), ("acme", "a")]
)
def test_a_name_cannot_lead_out_of_the_cache(names):
    with pytest.raises(InputError):
        fetch(*names)


def test_mirror_is_forgotten_when_its_variable_goes(hub, monkeypatch):
    monkeypatch.setattr("huggingface_hub.constants.ENDPOINT", hub.url)  # As if first imported just now.
    assert api._endpoint() == hub.url
    monkeypatch.delenv("HF_ENDPOINT")
    assert api._endpoint().startswith("https://")


def test_passing_faults_are_waited_out_for_as_long_as_the_hub_asks(hub, monkeypatch):
    waited = []
    monkeypatch.setattr(api, "time", types.SimpleNamespace(sleep=waited.append, time=lambda: 100))
    monkeypatch.setattr(api, "_BACKOFF_SECONDS", (1, 2, 4))
    hub.faults = [(429, {"Retry-After": 7}), (503, {}), (429, {"RateLimit": '"api";r=0;t=55'}), None]
    hub.faults += [(500, {"Retry-After": "Thu, 01 Jan 1970 00:02:00 GMT"})]
    assert fetch(*FILE).read_bytes() == CONTENT
    assert waited == [7, 2, 55, 20]


def test_a_wait_of_hours_is_reported_at_once(hub):
    hub.faults = [(429, {"Retry-After": 7200})]
    with pytest.raises(ModelUnavailableError, match=r"429.*in 7200 s"):
        fetch(*FILE)


def test_the_token_is_withheld_when_the_user_says_so(hub, monkeypatch):
    monkeypatch.setenv("HF_HUB_DISABLE_IMPLICIT_TOKEN", "1")
    fetch(*FILE)
    assert {headers["Authorization"] for _, _, headers in hub.requests} == {None}


def test_a_socks_proxy_may_be_set_and_an_unknown_kind_is_explained(hub, monkeypatch):
    monkeypatch.setenv("all_proxy", "socks4://me:secret@127.0.0.1:1")
    with pytest.raises(ModelUnavailableError, match="socks5://") as raised:
        fetch(*FILE)
    assert "secret" not in str(raised.value)
    monkeypatch.setenv("all_proxy", "socks5://127.0.0.1:1")
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    assert fetch(*FILE).read_bytes() == CONTENT
