import pytest

from abreast.engines.torch.kernels.in_models import culprits


@pytest.mark.parametrize(
    ("fails", "expected"),
    [(lambda some: "c" in some, "c"), (lambda some: "a" in some or "e" in some, "ae"), (lambda some: False, "")],
)
def test_halving_finds_every_kernel_that_fails_alone(fails, expected):
    found = culprits("abcde", lambda some: "wrong" if fails(some) else None)
    assert "".join(name for name, _ in found) == expected


def test_kernels_that_fail_only_together_share_the_blame():
    found = culprits("abcd", lambda some: "wrong" if {"a", "d"} <= set(some) else None)
    assert found == [("a", "wrong"), ("d", "wrong")]
