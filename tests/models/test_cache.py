import json
import sys

import pytest

from boltvoice.errors import BoltvoiceError, InputError
from boltvoice.evals.suites.published import Publication
from boltvoice.models import cache
from boltvoice.models.catalog import CATALOG
from boltvoice.models.files import building
from tests.cli.running import boltvoice
from tests.models.local_hub import files_under


@pytest.fixture
def home(hub, empty_home):
    for name in (
        "models/whisper/model.bin",
        "models/a--b/.m.gguf.12345678.partial",
        "prefixes/p.bin",
        "notes",
    ):
        (empty_home / name).parent.mkdir(parents=True, exist_ok=True)
        (empty_home / name).write_bytes(b"12345")
    return empty_home


def test_pruning_keeps_models_and_what_is_being_written(home):
    with building(home / "models" / "busy") as temporary:
        temporary.write_bytes(b"half")
        assert [item.kind for item in cache.prune()] == ["unfinished", "prefix"]
        with pytest.raises(BoltvoiceError, match="is writing"):
            cache.forget(["busy.partial"])
    assert files_under(home) == ["busy", "model.bin", "notes"]


def test_a_benchmarks_download_is_listed_and_pruned_but_not_the_users_own_data(home):
    download = Publication("owner/repo", "0123456789abcdef", "files", {}).download()
    download.mkdir(parents=True)
    for file in (download / "rows.jsonl", download.parent / "mine.jsonl"):
        file.write_bytes(b"123")
    assert [item for item in cache.stored() if item.kind == "data"] == [
        cache.Item("owner--repo@0123456789ab", "data", download, 3)
    ]
    cache.prune()
    assert files_under(download.parent) == ["mine.jsonl"]


@pytest.mark.parametrize("name", ["../notes", "..", "", "*", "absent"])
def test_one_unlisted_name_deletes_nothing(home, name):
    with pytest.raises(InputError):
        cache.forget(["whisper", name])
    assert len(files_under(home)) == 4


@pytest.mark.skipif(sys.platform == "win32", reason="links need a privilege")
def test_a_link_is_never_followed(home, tmp_path):
    (tmp_path / "theirs").mkdir()
    (tmp_path / "theirs" / ".their.partial").write_bytes(b"1")
    (home / "models" / "link").symlink_to(tmp_path / "theirs")
    cache.prune()
    cache.forget(["link"])
    assert files_under(tmp_path / "theirs") == [".their.partial"]


def test_another_programs_model_is_listed_and_not_deleted(home, tmp_path):
    theirs = tmp_path / ".lmstudio/models" / CATALOG["small"].gguf.repo / CATALOG["small"].gguf.filename
    theirs.parent.mkdir(parents=True)
    theirs.write_bytes(b"1")
    assert cache.Item("small", "elsewhere", theirs, 1) in cache.stored()
    with pytest.raises(InputError, match="another program"):
        cache.forget(["small"])


def test_the_commands_write_pull_list_and_remove(hub, empty_home, tmp_path):
    assert boltvoice("twin", tmp_path / "twin.gguf", "--small").returncode == 0
    content = (tmp_path / "twin.gguf").read_bytes()
    hub.files[CATALOG["tiny"].gguf.repo, CATALOG["tiny"].gguf.filename] = content
    assert boltvoice("pull", "tiny").stdout.startswith("tiny: ")
    listed = json.loads(boltvoice("cache", "--json").stdout)
    assert [(item["name"], item["bytes"]) for item in listed["items"]] == [("tiny", len(content))]
    assert boltvoice("cache", "remove", "tiny").returncode == 0
    assert files_under(empty_home) == []


@pytest.mark.parametrize(("arguments", "status"), [(["pull"], 1), (["pull", "smal"], 2)])
def test_a_failed_pull_is_one_line(hub, monkeypatch, arguments, status):
    monkeypatch.setenv("HF_HUB_OFFLINE", "1")
    done = boltvoice(*arguments)
    assert (done.returncode, done.stdout, len(done.stderr.splitlines())) == (status, "", 1)
