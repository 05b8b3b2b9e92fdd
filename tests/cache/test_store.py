import os
from concurrent.futures import ThreadPoolExecutor

import pytest

from abreast import cache
from abreast.cache import store, trees
from abreast.schema.errors import InputError
from tests.support import write


@pytest.fixture
def obtain(tmp_path, monkeypatch):
    """Gives the text of a product that is made from a checkout's file. `obtain.made` counts the makings."""
    monkeypatch.setenv("ABREAST_CACHE", str(tmp_path / "cache"))

    def obtain(checkout, known=True):
        def make(out):
            obtain.made += 1
            (out / "product").write_text((checkout / "source").read_text().upper())
            return store.Made(None, keep=known)

        with cache.scratch() as drafts:
            obtain.folder = store.obtain(trees.of_tree(checkout), make, drafts).folder
            return (obtain.folder / "product").read_text()

    obtain.made = 0
    return obtain


def test_the_same_contents_in_another_checkout_are_not_made_again(obtain, tmp_path):
    texts = [obtain(write(tmp_path / name, {"source": text})) for name, text in zip("abcd", "xxyx", strict=True)]
    assert (texts, obtain.made) == (["X", "X", "Y", "X"], 2)


def test_a_change_that_keeps_the_size_and_the_time_is_seen(obtain, tmp_path):
    source = write(tmp_path / "a", {"source": "x" * (2 << 20)}) / "source"
    obtain(source.parent)
    before = source.stat()
    source.write_text("y" * (2 << 20))
    os.utime(source, ns=(before.st_atime_ns, before.st_mtime_ns))
    assert obtain(source.parent)[0] == "Y"


def test_a_file_that_was_missing_counts_once_it_is_there(obtain, tmp_path):
    obtain(write(tmp_path / "a", {"source": "x"}))
    obtain(write(tmp_path / "a", {"optional": ""}))
    assert obtain.made == 2


def test_a_product_with_unknown_dependencies_is_not_kept(obtain, tmp_path):
    for _ in range(2):
        obtain(write(tmp_path / "a", {"source": "x"}), known=False)
    assert obtain.made == 2


@pytest.mark.parametrize(
    "damage", [{"product": "junk"}, {"product": None}, {"../entry.json": "{"}, {"../entry.json": "[]"}]
)
def test_a_damaged_entry_is_named_and_made_again(obtain, tmp_path, capsys, damage):
    checkout = write(tmp_path / "a", {"source": "x"})
    obtain(checkout)
    write(obtain.folder, damage)
    assert [obtain(checkout), obtain(checkout), obtain.made] == ["X", "X", 2]
    assert "damaged" in capsys.readouterr().err


def test_jobs_that_want_one_product_at_once_make_it_once(obtain, tmp_path):
    checkout = write(tmp_path / "a", {"source": "x"})
    with ThreadPoolExecutor(6) as pool:
        assert set(pool.map(obtain, [checkout] * 6)) == {"X"}
    assert obtain.made == 1


def test_a_pull_request_reads_trusted_products_and_nobody_else_reads_its_own(obtain, tmp_path, monkeypatch):
    x, y = write(tmp_path / "a", {"source": "x"}), write(tmp_path / "b", {"source": "y"})
    made = []
    for scope, checkout in [("", x), ("pr-1", x), ("pr-1", y), ("pr-1", y), ("pr-2", y), ("", y)]:
        monkeypatch.setenv("ABREAST_CACHE_SCOPE", scope)
        obtain(checkout)
        made.append(obtain.made)
    assert made == [1, 1, 2, 2, 3, 4]


def test_a_scope_cannot_be_a_path(obtain, tmp_path, monkeypatch):
    monkeypatch.setenv("ABREAST_CACHE_SCOPE", "../trusted")
    with pytest.raises(InputError, match="ABREAST_CACHE_SCOPE"):
        obtain(write(tmp_path / "a", {"source": "x"}))
