"""What a Catch2 program writes with `--reporter xml`. Its JSON reporter leaves the benchmarks out."""

from collections.abc import Iterator
from typing import Any
from xml.etree.ElementTree import Element

from abreast.formats.foreign import Foreign, measured, metric, results
from abreast.schema.records import parse
from abreast.schema.results import Outcome, Results
from abreast.schema.units import Better

NAME = "Catch2's XML"

_PROBLEMS = ("Exception", "FatalErrorCondition", "Failure")


class _Figures(Foreign):
    mean: float
    standardDeviation: float | None = None
    samples: int | None = None


def recognises(data: Any) -> bool:
    return isinstance(data, Element) and data.tag in ("Catch2TestRun", "Catch")


def read(data: Element, origin: object, better: Better | None) -> Results:
    outcomes = []
    for test in data.iter("TestCase"):
        benchmarks, failure = list(_benchmarks(test)), _failure(test)
        for name, benchmark in benchmarks:
            outcomes.append((name, _outcome(benchmark, failure, f"{origin}: {name}")))
        if failure and not benchmarks:
            outcomes.append((test.get("name", ""), failure.model_copy(update={"options": {"measure": False}})))
    return results("catch2", outcomes)


def _benchmarks(test: Element) -> Iterator[tuple[str, Element]]:
    """Each is named after its test case and its sections."""
    waiting = [(test.get("name", ""), test)]
    while waiting:
        name, element = waiting.pop()
        if element.tag == "BenchmarkResults":
            yield name, element
        inner = [child for child in element if child.tag in ("Section", "BenchmarkResults")]
        waiting += [(f"{name}/{child.get('name', '')}", child) for child in reversed(inner)]


def _failure(test: Element) -> Outcome | None:
    """A benchmark whose test case fails may have timed a wrong answer."""
    if test.find("OverallResult[@success='false']") is None:
        return None
    reasons = [element.text for tag in _PROBLEMS for element in test.iter(tag)]
    reasons.append(test.findtext(".//Expression[@success='false']/Original"))
    reason = next(filter(None, reasons), "").strip()
    return Outcome(status="failed", stage="check", message=f"its test case failed: {reason}".removesuffix(": "))


def _outcome(benchmark: Element, failure: Outcome | None, origin: str) -> Outcome:
    if (failed := benchmark.find("failed")) is not None:
        return Outcome(status="failed", stage="run", message=failed.get("message"))
    if failure:
        return failure
    values = {child.tag: child.get("value") for child in benchmark} | {"samples": benchmark.get("samples")}
    figures = parse(_Figures, values, origin)
    return measured({"latency": metric([figures.mean], "ns", stddev=figures.standardDeviation, count=figures.samples)})
