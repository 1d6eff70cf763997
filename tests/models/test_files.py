import errno
import subprocess
import sys
from pathlib import Path

import pytest

from boltvoice.errors import BoltvoiceError, InputError
from boltvoice.models.files import DiskFullError, build_once, building, output_folder
from tests.models.local_hub import files_under


@pytest.mark.parametrize(
    ("raised", "seen"),
    [(KeyboardInterrupt(), KeyboardInterrupt), (OSError(errno.ENOSPC, "full"), DiskFullError)],
)
def test_a_failed_build_leaves_the_old_file_and_nothing_else(tmp_path, raised, seen):
    target = tmp_path / "model"
    target.write_bytes(b"old")
    with pytest.raises(seen), building(target) as temporary:
        temporary.write_bytes(b"half")
        raise raised
    assert files_under(tmp_path) == ["model"]
    assert target.read_bytes() == b"old"


@pytest.fixture
def refusals(monkeypatch):
    """What the next renames raise. Windows refuses one for as long as either file is open."""
    waiting, rename = [], Path.replace

    def refusing(source, target):
        if waiting:
            raise waiting.pop()
        return rename(source, target)

    monkeypatch.setattr(Path, "replace", refusing)
    monkeypatch.setattr("boltvoice.models.files._RENAME_PAUSES_SECONDS", (0, 0))
    return waiting


def test_a_file_that_is_held_for_a_moment_is_still_replaced(tmp_path, refusals):
    refusals += [PermissionError(errno.EACCES, "Access is denied")] * 2
    assert build_once(tmp_path / "model", lambda path: path.write_bytes(b"new")).read_bytes() == b"new"


def test_a_file_that_stays_open_is_named_and_kept(tmp_path, refusals):
    (tmp_path / "model").write_bytes(b"old")
    refusals += [PermissionError(errno.EACCES, "Access is denied")] * 3
    with pytest.raises(BoltvoiceError, match="Close the program"), building(tmp_path / "model") as temporary:
        temporary.write_bytes(b"new")
    assert (tmp_path / "model").read_bytes() == b"old"


def test_a_folder_is_built_over_what_a_killed_process_left(tmp_path):
    (tmp_path / ".model.partial").mkdir()

    def make(folder):
        folder.mkdir()
        (folder / "weights").write_bytes(b"new")

    assert (build_once(tmp_path / "model", make) / "weights").read_bytes() == b"new"
    assert files_under(tmp_path) == ["weights"]


def test_of_several_processes_only_one_builds(tmp_path):
    script = """
import pathlib, sys, time
from boltvoice.models.files import build_once
from boltvoice.models.files import output_folder
from boltvoice.errors import InputError
def make(path):
    print("built"); time.sleep(0.5); path.write_bytes(b"whole")
print(build_once(pathlib.Path(sys.argv[1]), make).read_bytes().decode())
"""
    command = [sys.executable, "-c", script, tmp_path / "model"]
    children = [subprocess.Popen(command, stdout=subprocess.PIPE, encoding="utf-8") for _ in range(3)]
    said = sorted(word for child in children for word in child.communicate()[0].split())
    assert said == ["built", "whole", "whole", "whole"]


def test_an_output_folder_is_for_one_run_at_a_time_and_is_left_clean(tmp_path):
    out = tmp_path / "new" / "out"
    with output_folder(out), pytest.raises(InputError, match="Another process"), output_folder(out):
        pass
    with output_folder(out):
        (out / "result.json").touch()
    assert [path.name for path in out.iterdir()] == ["result.json"]
    with pytest.raises(InputError, match="cannot be made"), output_folder(out / "result.json"):
        pass
