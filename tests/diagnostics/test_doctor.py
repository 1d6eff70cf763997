import sys

import pytest

from boltvoice.diagnostics.behaviour import check_behaviour
from boltvoice.diagnostics.doctor import check_disk, check_gpu, check_program, check_wheel
from boltvoice.engine.backend import Backend, program_gpus, wheel_backend
from boltvoice.models.builds import catalog_build
from boltvoice.models.memory.machine import Gpu, Machine
from tests.scripted import call, thought

STOCK = call("check_stock", part="Pixel 9 battery")
posix_only = pytest.mark.skipif(sys.platform == "win32", reason="The stand-in is a shell script")


def program(folder, output):
    path = folder / "llama-server"
    path.write_text(f"#!/bin/sh\necho '{output}'\n", encoding="utf-8")
    path.chmod(0o755)
    return path


def test_installed_wheel_has_vector_instructions():
    assert check_wheel(wheel_backend()).status == "ok"
    assert check_wheel(Backend(instructions=("SSE3",))).status == "warning"
    assert check_wheel(Backend(failure="Illegal instruction")).status == "failed"


def test_idle_gpu_gets_the_command_that_installs_its_wheel():
    card = Gpu("RTX 5070", 10**10)
    assert "pip install xllamacpp" in check_gpu(Machine(1, 1, card), Backend()).detail
    assert check_gpu(Machine(1, 1, card), Backend(gpus=(card,))).status == "ok"


def test_home_that_is_a_file_fails(empty_home):
    bolt = catalog_build("bolt")
    empty_home.write_text("in the way", encoding="utf-8")
    assert check_disk(bolt).status == "failed"


@posix_only
def test_outdated_llama_server_is_named(tmp_path):
    assert "too old" in check_program(program(tmp_path, "--ctx-size")).detail
    assert check_program(program(tmp_path, "--lazy-mode --spec-type draft-dflash")).status == "ok"


@posix_only
def test_devices_of_a_llama_server_are_read(tmp_path):
    listed = (
        "Available devices:\n  CUDA0: RTX (Ti) (12 MiB, 10 MiB free)\n  BLAS: Accelerate (0 MiB, 0 MiB free)"
    )
    assert program_gpus(program(tmp_path, listed)) == (Gpu("RTX (Ti)", 10 << 20, "other"),)


async def test_model_that_behaves_passes(scripted):
    scripted.say("Paris.", "Eight.", thought("17 - 9") + "8.", STOCK, "One moment.", "Booked for 11:00.")
    assert [check.status async for check in check_behaviour(scripted)] == ["ok"] * 6


async def test_each_misbehaviour_fails_and_is_quoted(scripted):
    scripted.say("Lyon.", thought("Hm") + "8.", "8.", "We have two.", "It is booked!", STOCK)
    checks = [check async for check in check_behaviour(scripted)]
    assert [check.status for check in checks] == ["failed"] * 6
    assert "'Lyon.'" in checks[0].detail
