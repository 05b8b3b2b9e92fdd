"""Narrowing a target's benchmarks to those that were asked for, and to one shard."""

import re
from collections import Counter
from collections.abc import Sequence

from abreast.api.benchmark import AnyBenchmark
from abreast.schema.errors import InputError
from abreast.schema.names import matches
from abreast.schema.settings.config import Target

_WEIGHT_OF_LARGE = 20


def narrowed(benchmarks: Sequence[AnyBenchmark], globs: Sequence[str]) -> list[AnyBenchmark]:
    return [
        benchmark
        for benchmark in benchmarks
        if not globs or matches(globs, benchmark.id, benchmark.model, benchmark.options.tags)
    ]


def unmatched_globs(target: Target, benchmarks: Sequence[AnyBenchmark]) -> list[str]:
    """The globs of the target's `models` that match none of its benchmarks."""
    # Which kernels get rows is known only once they are examined.
    globs = [glob for glob in target.models or [] if not glob.startswith("kernel:")]
    return unmatched(globs, benchmarks)


def unmatched(globs: Sequence[str], benchmarks: Sequence[AnyBenchmark]) -> list[str]:
    """Each glob that selects nothing, once, in the order given."""
    return [glob for glob in dict.fromkeys(globs) if not narrowed(benchmarks, [glob])]


def parse_shard(text: str) -> tuple[int, int]:
    found = re.fullmatch(r"([0-9]{1,4})/([0-9]{1,4})", text)
    if not found or not 1 <= int(found[1]) <= int(found[2]):
        raise InputError(f'--shard cannot be "{text}". Write I/N with I from 1 to N, as in 1/2.')
    return int(found[1]), int(found[2])


def shard(benchmarks: Sequence[AnyBenchmark], index: int, count: int) -> list[AnyBenchmark]:
    """Each case goes whole to the lightest shard so far, heaviest first, since its variants share a compile."""
    weights: Counter[tuple[str, str]] = Counter()
    for benchmark in benchmarks:
        weights[benchmark.model, benchmark.case] += _WEIGHT_OF_LARGE if "large" in benchmark.options.tags else 1
    loads, places = [0] * count, {}
    for case in sorted(weights, key=lambda case: (-weights[case], case)):
        places[case] = loads.index(min(loads))
        loads[places[case]] += weights[case]
    return [benchmark for benchmark in benchmarks if places[benchmark.model, benchmark.case] == index - 1]
