"""What the sides of one benchmark do not have alike, as far as the results tell."""

import json
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

from abreast.schema.explanations import Difference
from abreast.schema.report import LATENCIES, Row
from abreast.schema.results import BenchmarkResult, Results

_FLAGS = ("compile-flags", "run-flags")
_ONLY_JUDGE = ("tolerance", "golden", "xfail", "min-effect", "budget", "tags", "timeout", "check", "expected")
_DIGEST_LENGTH = 8


def with_causes(rows: Sequence[Row], result: BenchmarkResult, file: Results) -> list[Row]:
    """One row of a benchmark stands for it. The first is that of its outputs."""
    explanation = result.explanation
    latencies = sorted((row for row in rows if row.metric in LATENCIES), key=lambda row: -(row.change or 0))
    candidates = [row for row in (rows[0], *latencies, *rows) if _is_a_finding(row)]
    if explanation:
        candidates = [rows[0]] if explanation.divergence else [*latencies, rows[0]]
    if not candidates:
        return list(rows)
    found = candidates[0].model_copy(update={"differences": differences(result, file), "explanation": explanation})
    return [found if row is candidates[0] else row for row in rows]


def _is_a_finding(row: Row) -> bool:
    return not row.follows and (row.is_worse or row.verdict in ("improved", "failed"))


def differences(result: BenchmarkResult, file: Results) -> list[Difference]:
    """The likeliest causes first."""
    base, head = result.base, result.head
    if base is None or head is None or not (base.options and head.options):
        return []
    found = list(_of_options(base.options, head.options))
    if file.base and file.base.environment and file.head.environment:
        found += _unlike("environment", {"Python": file.base.environment}, {"Python": file.head.environment})
    if file.base and file.base.packages and file.head.packages:
        packages = _unlike("package", file.base.packages, file.head.packages)
        found += sorted(packages, key=lambda package: package.name not in file.head.engine_packages)
    if base.files and head.files:
        found += _unlike("file", _shortened(base.files), _shortened(head.files))
    if base.counts and head.counts:
        found += _unlike("count", base.counts, head.counts)
    return found


def _of_options(base: Mapping[str, Any], head: Mapping[str, Any]) -> Iterator[Difference]:
    for name in _FLAGS:
        old, new = _words(base.get(name)), _words(head.get(name))
        if old != new:
            only_old, only_new = [flag for flag in old if flag not in new], [flag for flag in new if flag not in old]
            if not only_old and not only_new:  # Their order differs.
                only_old, only_new = old, new
            yield Difference(kind="flags", name=name, base=" ".join(only_old) or None, head=" ".join(only_new) or None)
    yield from _unlike("environment", _table(base.get("env")), _table(head.get("env")))
    shown = {*_FLAGS, *_ONLY_JUDGE, "env"}
    yield from _unlike("option", _flat(base, shown), _flat(head, shown))


def _words(flags: object) -> list[str]:
    return list(map(str, flags)) if isinstance(flags, list) else []


def _table(value: object) -> Mapping[str, object]:
    return value if isinstance(value, dict) else {}


def _flat(options: Mapping[str, Any], left_out: set[str]) -> dict[str, object]:
    found: dict[str, object] = {}
    for name, value in options.items():
        if name not in left_out and isinstance(value, dict):
            found |= {f"{name}.{key}": inner for key, inner in value.items()}
        elif name not in left_out:
            found[name] = value
    return found


def _shortened(digests: Mapping[str, str]) -> dict[str, str]:
    return {name: digest[:_DIGEST_LENGTH] for name, digest in digests.items()}


def _unlike(kind: Any, base: Mapping[str, object], head: Mapping[str, object]) -> Iterator[Difference]:
    for name in dict.fromkeys([*head, *base]):
        if base.get(name) != head.get(name):
            yield Difference(kind=kind, name=name, base=_text(base.get(name)), head=_text(head.get(name)))


def _text(value: object) -> str | None:
    if value is None or isinstance(value, str):
        return value
    return json.dumps(value, ensure_ascii=False)
