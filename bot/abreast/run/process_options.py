"""The options that must be in force before a worker's Python starts."""

from abreast.run.side import Python
from abreast.suite.benchmark import Benchmark


def variables(benchmark: Benchmark, python: Python) -> dict[str, str]:
    return dict(benchmark.options.env)
