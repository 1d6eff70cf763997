import ctypes
import platform
import shutil
import subprocess
import sys
import tomllib

import pytest

from boltvoice.engine.backend import wheel_backend
from boltvoice.errors import InputError
from boltvoice.kernels import selection
from boltvoice.kernels.build import LIBRARY, SOURCES, VARIANTS, build_library
from boltvoice.kernels.selection import TESTED_WHEEL, select, supported_variants
from tests.data import ROOT

FOREIGN = "neon-dotprod" if platform.machine() == "x86_64" else "avx2"


@pytest.fixture
def setting(monkeypatch):
    monkeypatch.delenv("BOLTVOICE_KERNELS", raising=False)
    return lambda value: monkeypatch.setenv("BOLTVOICE_KERNELS", value)


def test_pinned_wheel_has_the_abi_that_the_kernels_know():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text(encoding="utf-8"))["project"]
    assert f"xllamacpp=={TESTED_WHEEL}" in project["dependencies"]
    assert wheel_backend().kernels_know_abi


def test_library_was_built_from_this_source():
    newest = max(path.stat().st_mtime for path in SOURCES.iterdir())
    assert LIBRARY.stat().st_mtime >= newest, "Run: python -m boltvoice.kernels.build"


def test_library_that_is_not_ggml_is_refused():
    install = ctypes.CDLL(str(LIBRARY)).boltvoice_install
    install.restype = ctypes.c_bool
    assert not install(ctypes.c_void_p(ctypes.CDLL("libm.so.6")._handle), supported_variants()[0].encode())


def test_fastest_variant_unless_the_setting_says_otherwise(setting):
    usable = supported_variants()
    assert select(knows_abi=True).variant == usable[0]
    for value, variant in (("", usable[0]), (" Off ", None), (usable[-1].upper(), usable[-1])):
        setting(value)
        assert select(knows_abi=True).variant == variant


@pytest.mark.parametrize(("value", "says"), [("fast", "auto, off, or one of"), (FOREIGN, "CPU cannot run")])
def test_bad_setting_is_a_clear_error(setting, value, says):
    setting(value)
    with pytest.raises(InputError, match=says):
        select(knows_abi=True)


@pytest.mark.parametrize(
    ("name", "value", "knows_abi", "says"),
    [
        ("LIBRARY", ROOT / "README.md", False, "no kernels that load"),
        ("TESTED_WHEEL", "2020.1", True, "xllamacpp 2020.1"),
        ("TESTED_WHEEL", TESTED_WHEEL, False, "not the published build"),
        ("can_build", lambda: False, False, "only for Linux"),
    ],
)
def test_obstacle_is_a_reason_or_if_a_variant_is_named_an_error(
    setting, monkeypatch, name, value, knows_abi, says
):
    variant = supported_variants()[0]
    monkeypatch.setattr(selection, name, value)
    chosen = select(knows_abi=knows_abi)
    assert chosen.variant is None and says in chosen.reason
    setting(variant)
    with pytest.raises(InputError, match=says):
        select(knows_abi=knows_abi)


@pytest.mark.skipif(
    platform.machine() != "x86_64" or not shutil.which("qemu-x86_64"), reason="needs qemu-x86_64"
)
@pytest.mark.parametrize(("cpu", "usable"), [("Haswell", ["avx2"]), ("IvyBridge", []), ("Nehalem", [])])
def test_older_cpu_is_offered_only_what_it_can_run(cpu, usable):
    code = "from boltvoice.kernels.selection import *; print(*supported_variants())"
    done = subprocess.run(
        ["qemu-x86_64", "-cpu", cpu, sys.executable, "-c", code], capture_output=True, check=True
    )
    assert done.stdout.decode().split() == usable


@pytest.mark.slow
def test_library_builds_for_the_other_architecture(tmp_path):
    (other,) = set(VARIANTS) - {platform.machine()}
    build_library(tmp_path / "library.so", other)
    assert b"boltvoice_install" in (tmp_path / "library.so").read_bytes()
