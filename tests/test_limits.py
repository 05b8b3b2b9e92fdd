"""The limits of docs/limits.md, through the command line, with little memory and a bound on CPU time."""

import os
import subprocess
import sys

import pytest

from abreast.plan.directives import MAX_ITEMS, MAX_LENGTH
from abreast.schema.files import MAX_JSON_BYTES, MAX_TEXT_BYTES
from abreast.schema.records import MAX_DEPTH, MAX_ROWS
from abreast.schema.settings.config import MAX_NAMES
from abreast.schema.sizes import MAX_ELEMENTS
from abreast.sources.torch import argument_strings
from abreast.suite.expand import MAX_VARIANTS
from tests.support import write

CAPPED = f"""
import resource
resource.setrlimit(resource.RLIMIT_AS, ({1 << 30}, {1 << 30}))
resource.setrlimit(resource.RLIMIT_CPU, (60, 60))
from abreast.cli import main
main()
"""
CONFIG, MODEL, OPERATORS = "abreast.toml", "suite/m/model.toml", "suite/operators.toml"
START = {CONFIG: 'suites = ["suite"]\n[targets.cpu]\nengine = "iree"\n', MODEL: 'mlir = "model.toml"\n'}
COMMANDS = {
    CONFIG: "list",
    MODEL: "run --target cpu --out out.json",
    OPERATORS: "list",
    "body.md": "plan --body-file body.md",
    "results.json": "report results.json",
}
RESULTS = '{"tool": "a", "target": "t", "benchmarks": [%s]}'
OPTIONS = RESULTS % '{"id": "a", "model": "a", "target": "t", "head": {"status": "passed", "options": {"a": %s}}}'


def each(line, count):
    return "".join(line.format(number) for number in range(1, count + 1))


# A limit → the file, what is added to it for a size, a size just past the limit, one far past it, and the message.
LIMITS = {
    "bytes of text": (CONFIG, None, MAX_TEXT_BYTES + 1, 50 << 30, "limit of 4 MiB"),
    "bytes of results": ("results.json", None, MAX_JSON_BYTES + 1, 50 << 30, "limit of 256 MiB"),
    "rows": ("results.json", lambda n: RESULTS % ",".join(["{}"] * n), MAX_ROWS + 1, 3_000_000, "limit of 200000"),
    "nested lists": (MODEL, lambda n: "args.a = " + "[" * n + "]" * n, MAX_DEPTH, 1_000_000, "nested"),
    "nested keys": (MODEL, lambda n: "args" + ".a" * n + " = 1", MAX_DEPTH + 1, 1_000_000, "nested"),
    "nested JSON": ("results.json", lambda n: OPTIONS % ("[" * n + "]" * n), MAX_DEPTH + 1, 1_000_000, "nested"),
    "names": (CONFIG, lambda n: each("[jobs.j{}]\n", n), MAX_NAMES, 30_000, "limit of 1000"),
    "an axis": (MODEL, lambda n: f"threads = [{each('{},', n)}]", MAX_VARIANTS + 1, 100_000, "limit of 1024"),
    "named variants": (CONFIG, lambda n: each("variants.v{} = {{}}\n", n), MAX_VARIANTS + 1, 30_000, "limit of 1024"),
    "benchmarks": (
        MODEL, lambda n: f"threads = [{each('{},', 1000)}]\n" + each("[cases.c{}]\n", n), 51, 5000, "limit of 50000",
    ),
    "a description": ("body.md", lambda n: "\n" * n, MAX_LENGTH + 1, MAX_TEXT_BYTES, "limit of 262144"),
    "items": ("body.md", lambda n: "benchmark-models: " + each("m{},", n), MAX_ITEMS + 1, 30_000, "more than 1000"),
    "elements": (MODEL, lambda n: f'inputs = "{n}xf32"', MAX_ELEMENTS + 1, 1 << 200, "2147483648 elements"),
    "dimensions": (MODEL, lambda n: f'inputs = "{"1x" * n}f32"', 33, 1_000_000, "32 dimensions"),
    "arguments": (
        OPERATORS, lambda n: f'["aten.mm"]\na = "{"(" * n}"', argument_strings.MAX_LENGTH + 1, 2_000_000, "of 100000",
    ),
}  # fmt: skip


def refusal(root, file):
    done = subprocess.run(
        [sys.executable, "-c", CAPPED, *COMMANDS[file].split()],
        cwd=root,
        env=os.environ | {"OPENBLAS_NUM_THREADS": "1"},  # Each thread reserves address space.
        capture_output=True,
        text=True,
        check=False,
    )
    assert done.returncode == 2, done.stderr[-2000:]
    assert len(done.stderr) < 600
    return done.stderr


@pytest.mark.slow
@pytest.mark.parametrize("far", [False, True], ids=["just past", "far past"])
@pytest.mark.parametrize("limit", LIMITS)
def test_past_a_limit_the_refusal_is_one_short_message(tmp_path, limit, far):
    file, text, *sizes, message = LIMITS[limit]
    write(tmp_path, START)
    with (tmp_path / file).open("a") as out:
        out.write(text(sizes[far])) if text else out.truncate(sizes[far])
    assert message in refusal(tmp_path, file)


@pytest.mark.parametrize(
    ("file", "text", "message"),
    [
        ("results.json", RESULTS % ",".join(["{}"] * MAX_ROWS), 'benchmarks[0] lacks the key "id"'),
        (CONFIG, "setup = " + ("{a" + ".a" * 90 + " = ") * 30 + "1" + "}" * 30, 'setup cannot be {"a": {"a": '),
        (MODEL, f'inputs = "f32={" " * 1_000_000}"', "neither a shape nor a file"),
    ],
    ids=["every row is wrong", "a wrong value is deep", "a shape ends in spaces"],
)
def test_a_mistake_within_the_limits_is_as_cheap_to_refuse(tmp_path, file, text, message):
    write(tmp_path, START | {file: START.get(file, "") + text})
    assert message in refusal(tmp_path, file)
