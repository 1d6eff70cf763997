import errno
import subprocess
import sys

import pytest

from boltvoice.models.files import DiskFullError, build_once, building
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
def make(path):
    print("built"); time.sleep(0.5); path.write_bytes(b"whole")
print(build_once(pathlib.Path(sys.argv[1]), make).read_bytes().decode())
"""
    command = [sys.executable, "-c", script, tmp_path / "model"]
    children = [subprocess.Popen(command, stdout=subprocess.PIPE, text=True) for _ in range(3)]
    said = sorted(word for child in children for word in child.communicate()[0].split())
    assert said == ["built", "whole", "whole", "whole"]
