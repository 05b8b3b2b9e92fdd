from types import SimpleNamespace

import pytest

from abreast.run import machine


@pytest.mark.parametrize(("limit", "free"), [(None, 9000), ("max", 9000), ("4000", 2900), ("64000", 9000)])
def test_free_memory_is_within_a_containers_limit_and_counts_cached_files_as_free(tmp_path, monkeypatch, limit, free):
    monkeypatch.setattr(machine.psutil, "virtual_memory", lambda: SimpleNamespace(available=9000))
    if limit:
        (tmp_path / "memory.max").write_text(f"{limit}\n")
        (tmp_path / "memory.stat").write_text("anon 1000\nfile 2500\nshmem 100\n")
    assert machine.free_memory(tmp_path) == free
