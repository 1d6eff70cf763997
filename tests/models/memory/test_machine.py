import sys

import pytest

from boltvoice.errors import InputError
from boltvoice.models.memory.machine import Gpu, Machine, detect, nvidia_gpu, parse_size, physical_cores
from boltvoice.models.memory.tuning import Tuning, store_tuning, stored_tuning

MIB, GIB = 2**20, 2**30


def write(root, files):
    for name, content in files.items():
        (root / name).parent.mkdir(parents=True, exist_ok=True)
        (root / name).write_text(f"{content}\n", encoding="ascii")


@pytest.mark.parametrize(
    ("text", "size"),
    [("4GiB", 4 * GIB), ("4GB", 4 * 10**9), (" 3.5 gb", 35 * 10**8), ("4g", 4 * GIB), ("0", 0), (GIB, GIB)],
)
def test_sizes_are_read_as_people_write_them(text, size):
    assert parse_size(text, "--memory") == size


@pytest.mark.parametrize("text", ["4", "", "-1GiB", "lots", "4 GiBs", "nanGB", "1e9", "9" * 400 + "GB"])
def test_size_without_a_clear_meaning_is_refused(text):
    with pytest.raises(InputError, match="--memory"):
        parse_size(text, "--memory")


def test_limit_of_an_outer_container_counts_and_its_file_cache_is_free(tmp_path):
    groups = {
        "a/b/memory.max": "max",
        "a/memory.max": 100 * MIB,
        "a/memory.current": 60 * MIB,
        "a/memory.stat": f"anon 1\nactive_file {10 * MIB}\ninactive_file {20 * MIB}",
    }
    write(tmp_path, {"proc/self/cgroup": "0::/a/b"})
    write(tmp_path / "sys/fs/cgroup", groups)
    machine = detect(tmp_path)
    assert (machine.ram, machine.free) == (100 * MIB, 70 * MIB)


def test_older_containers_are_understood(tmp_path):
    group = {"memory.limit_in_bytes": 100 * MIB, "memory.usage_in_bytes": MIB, "memory.stat": "cache 0"}
    write(tmp_path, {"proc/self/cgroup": "4:memory:/docker/abc"})
    write(tmp_path / "sys/fs/cgroup/memory", group)
    assert detect(tmp_path).free == 99 * MIB


@pytest.mark.skipif(sys.platform != "linux", reason="Jetsons run Linux, and the stand-in is a shell script")
def test_nvidia_cards_and_jetsons_are_found(tmp_path, monkeypatch):
    write(tmp_path, {"nvidia-smi": "#!/bin/sh\necho 'Old, small, 2000'; echo 'RTX 5070, 11000'"})
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    assert detect(tmp_path).gpu == Gpu("RTX 5070", 11_000 * MIB)
    write(tmp_path, {"etc/nv_tegra_release": "# R36"})
    assert detect(tmp_path).gpu.shares_ram


def test_budget_cannot_exceed_the_machine_but_a_supposition_can():
    machine = Machine(8 * GIB, 5 * GIB)
    assert machine.within(64 * GIB, 12 * GIB) == Machine(8 * GIB, 8 * GIB)
    assert machine.supposing(64 * GIB, 12 * GIB).gpu.free == 12 * GIB


@pytest.mark.parametrize("damage", ["{", '{"batch": 0}', '{"cache_type": "q1"}', "[]"])
def test_tuning_is_kept_and_a_damaged_one_is_ignored(empty_home, caplog, damage):
    path = store_tuning("here", Tuning(threads=3))
    assert (stored_tuning("here"), stored_tuning("elsewhere")) == (Tuning(threads=3), Tuning())
    path.write_text(damage, encoding="utf-8")
    assert stored_tuning("here") == Tuning()
    assert "damaged" in caplog.text


@pytest.mark.skipif(sys.platform != "linux", reason="The stand-in is a shell script")
@pytest.mark.parametrize(
    ("visible", "name"),
    [("0", "Small"), ("1,0", "Large"), ("GPU-a", "Small"), ("", None), ("-1", None), ("0,7,1", "Small")],
)
def test_only_the_cards_that_cuda_may_see_count(tmp_path, monkeypatch, visible, name):
    script = "case $1 in *uuid) echo GPU-aa; echo GPU-bb;; *) echo 'Small, 2000'; echo 'Large, 9000';; esac"
    write(tmp_path, {"nvidia-smi": f"#!/bin/sh\n{script}"})
    (tmp_path / "nvidia-smi").chmod(0o755)
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", visible)
    assert getattr(nvidia_gpu(), "name", None) == name


@pytest.mark.skipif(sys.platform != "linux", reason="It reads Linux's files")
@pytest.mark.parametrize(
    ("allowed", "group", "cores"),
    [
        (range(12), {"cpu.max": "max 100000"}, 4),
        (range(4), {}, 2),
        (range(8, 11), {}, 3),
        (range(12), {"cpu.max": "250000 100000"}, 2),
        (range(12), {"cpu/cpu.cfs_quota_us": 50_000, "cpu/cpu.cfs_period_us": 100_000}, 1),
    ],
)
def test_threads_go_on_performance_cores_within_the_mask_and_quota(
    tmp_path, monkeypatch, allowed, group, cores
):
    """Four cores with two threads each, and four efficiency cores."""
    for cpu in range(12):
        siblings = f"{cpu & ~1}-{cpu | 1}" if cpu < 8 else cpu
        write(tmp_path, {f"sys/devices/system/cpu/cpu{cpu}/topology/thread_siblings_list": siblings})
    write(tmp_path, {"sys/devices/cpu_atom/cpus": "8-11", "proc/self/cgroup": "2:cpu,cpuacct:/a\n0::/a"})
    write(tmp_path / "sys/fs/cgroup", group)
    monkeypatch.setattr("os.sched_getaffinity", lambda _: set(allowed))
    assert physical_cores(tmp_path) == cores
