"""The limits of containers and services."""

import pytest

from abreast.sides import machine
from abreast.worker import memory
from abreast.worker.memory import Limit
from tests.support import write

STAT = "anon 1000\nfile 2500\nshmem 100\n"


@pytest.mark.parametrize(
    ("listing", "files", "expected"),
    [
        ("0::/", {"memory.max": "4000\n", "memory.stat": STAT}, [Limit(4000, 1100)]),
        ("0::/", {"memory.max": "max\n"}, []),
        ("0::/a/b", {"a/b/memory.max": "max", "a/memory.max": "4000", "a/memory.stat": STAT}, [Limit(4000, 1100)]),
        (
            "5:cpu,cpuacct:/x\n4:memory:/docker/x",
            {"memory/memory.limit_in_bytes": "900", "memory/memory.stat": "total_rss 70\ntotal_cache 800"},
            [Limit(900, 70)],
        ),
    ],
)
def test_limits_of_containers_and_services_are_read_and_cached_files_count_as_free(tmp_path, listing, files, expected):
    write(tmp_path, {"proc/self/cgroup": listing} | {f"sys/fs/cgroup/{name}": text for name, text in files.items()})
    assert list(memory.limits(tmp_path)) == expected


def test_the_tightest_limit_decides_what_is_free_and_which_weights_are_copied(monkeypatch):
    monkeypatch.setattr(memory, "limits", lambda: [Limit(6000, 100), Limit(9000, 5000)])
    assert machine.free_memory() == 4000
    assert (memory.worth_copying(999), memory.worth_copying(1000)) == (True, False)
