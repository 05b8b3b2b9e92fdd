"""Only what may be looser has an outsider wait for a maintainer."""

import tomllib

import pytest

from abreast.compare.loosening import Asked, loosened_options
from abreast.schema.records import parse
from abreast.schema.settings.model import Options

ONNX, TORCH = 'onnx = "m.onnx"', 'torch = "m:make"'
XFAIL = 'xfail = {{ stage = "{}", reason = "why" }}'


def changes(base, head, source=ONNX):
    sides = [parse(Options, tomllib.loads(f"{source}\n{toml}"), "model.toml") for toml in (base, head)]
    return loosened_options(*(Asked(options, "reference") for options in sides))


@pytest.mark.parametrize(
    ("base", "head", "expected"),
    [
        ("", "atol = 0, rtol = 0", []),
        ("atol = 0.1", "atol = 0.1, cosine = 0.9", []),
        ("cosine = 0.9", "cosine = 0.9, atol = 5", []),
        ("cosine = 0.9", "cosine = 0.99, top-k = 5, agreement = 0.5", []),
        ("top-k = 5, agreement = 0.9", "top-k = 5", []),
        ("top-k = 5", "top-k = 5, agreement = 0", ["agreement unset → 0"]),
        ("top-k = 5", "top-k = 4", ["top-k 5 → 4"]),
        ("", "cosine = 0.99", ["cosine unset → 0.99"]),
        ("", "atol = 1e-9", ["atol unset → 1e-09"]),
        ("cosine = 0.9, atol = 0", "cosine = 0.9", ["atol 0 → unset"]),
        ("cosine = 0.9", "atol = 5", ["cosine 0.9 → unset"]),
        ("atol = 0.1", "atol = 0.1, dtypes.f16.atol = 0.2", ["f16: atol 0.1 → 0.2"]),
        ("dtypes.f16.atol = 0.2", "dtypes.f16.atol = 0.1", []),
    ],
)
def test_a_tolerance_is_listed_unless_it_can_be_told_to_be_no_looser(base, head, expected):
    assert changes(f"tolerance = {{ {base} }}", f"tolerance = {{ {head} }}") == expected


def test_under_pytorch_a_further_limit_may_replace_another():
    found = changes("tolerance = { atol = 0.1 }", "tolerance = { atol = 0.1, cosine = 0.1 }", TORCH)
    assert found == ["cosine unset → 0.1"]


@pytest.mark.parametrize(
    ("base", "head", "expected"),
    [
        (XFAIL.format("compile"), XFAIL.format("check"), []),
        (XFAIL.format("compile"), 'xfail = { stage = ["run", "check"], reason = "why" }', []),
        (
            XFAIL.format("run"),
            'xfail = { stage = ["check", "run"], reason = "why" }',
            ["new xfail at run or check: why"],
        ),
        (XFAIL.format("check"), XFAIL.format("compile"), ["new xfail at compile: why"]),
        ('skip = "hangs"', XFAIL.format("check") + "\nmeasure = false", []),
        ('expected = ["1xf32=1"]\ncheck = "reference"', "", []),
        ("golden = { binary-size = 9 }", "golden = { binary-size = 9, latency = 1.0, latency-tolerance = 0.5 }", []),
        ("golden = { latency = 9.0 }", "golden = { latency = 5.0, latency-tolerance = 0.2 }", []),
        (
            "golden = { latency = 9.0 }",
            "golden = { latency = 8.0, latency-tolerance = 0.5 }",
            ["golden latency-tolerance 0.1 → 0.5"],
        ),
    ],
)
def test_progress_is_no_loosening(base, head, expected):
    assert changes(base, head) == expected
