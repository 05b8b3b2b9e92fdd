"""The tables of the comment, and the further ones of the full report."""

from collections.abc import Sequence

from abreast.compare.failures import first_line
from abreast.report import causes, generation, numbers
from abreast.report.headline import short
from abreast.report.numbers import NOTHING, number, quantity
from abreast.report.selection import Rows, worst_first
from abreast.report.table import COMMENT_ROWS, Cell, Layout, Table, clip, clip_name
from abreast.schema.report import KernelVerdict, Report, Row, Shard, Spread, Verdict
from abreast.schema.results import SideFacts
from abreast.schema.units import factor

_CHANGE = "Change (99% interval)"
_MAIN_PACKAGES = ("torch", "transformers")  # They build models for any engine.
_STATES = {
    "pending": "Still queued or running",
    "missing": "Sent no results",
    "unfinished": "Did not finish",
    "duplicate": "Duplicate results",
    "mismatched": "Wrong results",
    "failed": "Head could not run",
}


def broken(report: Report, rows: Rows, layout: Layout) -> list[Table]:
    failures = rows.broken()
    return [
        *_absent_jobs(report, layout),
        *_outcomes("Failures ❌" if failures else "Known Failures", failures + rows.failures(shared=True), layout),
    ]


def summary(report: Report, rows: Rows, layout: Layout) -> list[Table]:
    """Whatever is broken, then whatever changed."""
    raw = [row for row in rows.of("latency", "new", "incomparable") if row.head is not None]
    raw_others = [row for row in rows.of("other", "new", "incomparable") if row.head is not None]
    changed_others = rows.of(("other", "memory"), "regressed", "improved")
    return [
        *broken(report, rows, layout),
        *_kernels(report, layout),
        *_latencies("Regressed Latencies 🚩", worst_first(rows.of("latency", "regressed")), layout),
        *_latencies("Improved Latencies 🎉", worst_first(rows.of("latency", "improved")), layout),
        *generation.table(rows, layout),
        *_changed("Compilation Metrics", rows.of("compile", "regressed", "improved"), layout),
        *_changed("Run Metrics", changed_others, layout),
        *_latencies("Raw Latencies", sorted(raw, key=lambda row: -(row.head or 0)), layout),
        *_metrics("Raw Run Metrics", raw_others, layout),
    ]


def details(rows: Rows, layout: Layout) -> list[Table]:
    """All that the summary leaves out."""
    outputs = rows.of("outputs")
    quiet: tuple[Verdict, ...] = ("unchanged", "identical", "inconclusive", "invalid", "missing", "failed")
    loosened: list[tuple[Row, str]] = []
    for row in outputs:
        loosened += [(row, change) for change in row.loosened]
    return [
        *layout.table(
            "Loosened Expectations",
            ["Benchmark Name", "Change"],
            loosened,
            lambda pair: [layout.name(pair[0]), pair[1]],
        ),
        *layout.table(
            "No Base to Compare With",
            ["Benchmark Name", "Why"],
            [row for row in outputs if row.base_problem and row.verdict == "passed"],
            lambda row: [layout.name(row), row.base_problem or ""],
        ),
        *_outcomes("Expected Failures", rows.of("outputs", "xfailed"), layout),
        *_outcomes("Skipped", rows.of("outputs", "skipped"), layout),
        *_outcomes("Missing", rows.of("outputs", "missing"), layout),
        *_latencies("Inconclusive Latencies", worst_first(rows.of("latency", "inconclusive")), layout),
        *_latencies("Similar Latencies", worst_first(rows.of("latency", "unchanged")), layout),
        *_metrics("Other Latencies", rows.of("latency", "identical", "invalid", "missing", "failed"), layout),
        *_metrics("Other Compilation Metrics", _by_name(rows.of("compile", *quiet, "new", "incomparable")), layout),
        *_metrics(
            "Other Run Metrics",
            _by_name(rows.of("other", *quiet) + rows.of("memory", *quiet, "new", "incomparable") + rows.of("restated")),
            layout,
        ),
        *causes.counts(rows, layout),
        *layout.table(
            "Outputs",
            ["Benchmark Name", "Outputs"],
            sorted(rows.of("outputs", "passed"), key=lambda row: (row.outputs == "match", row.outputs or "")),
            lambda row: [layout.name(row), _with_message((row.outputs or "").replace("-", " "), row.message)],
        ),
        *layout.table(
            "Inputs",
            ["Benchmark Name", "Shapes"],
            _by_name([row for row in outputs if row.facts.get("inputs")]),
            lambda row: [layout.name(row), row.facts.get("named inputs", row.facts["inputs"])],
        ),
    ]


def environments(report: Report, layout: Layout) -> list[Table]:
    """Each job's hardware, its engines, and every package in which its sides differ."""

    def cells(shard: Shard) -> list[str]:
        versions = _versions(shard.base or SideFacts(), shard.head or SideFacts())
        hardware = shard.machine.hardware if shard.machine else ""
        return [shard.name, hardware or NOTHING, ", ".join([shard.tool or "", *versions])]

    reported = [shard for shard in report.shards if shard.tool]
    return layout.table("Machines", ["Job", "Hardware", "Versions"], reported, cells)


def _versions(base: SideFacts, head: SideFacts) -> list[str]:
    """The packages that differ, and then the main ones."""
    old, new = base.packages, head.packages
    versions = {}
    if old and new:
        for name in sorted({*old, *new}):
            if old.get(name) != new.get(name):
                versions[name] = f"{name} {new.get(name, 'none')} (vs. {old.get(name, 'none')})"
    for name in ("python", *head.engine_packages, *_MAIN_PACKAGES):
        if name in new:
            versions.setdefault(name, f"{name} {new[name]}")
    return list(versions.values())


def _with_message(word: str, message: str | None) -> str:
    if message:
        return f"{word}: {message}"
    return word


def _name(text: str, required: bool, layout: Layout) -> Cell:
    return Cell(clip_name(text, layout.name_length), tag=None if required else "optional")


def _by_name(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row.benchmark)


def _absent_jobs(report: Report, layout: Layout) -> list[Table]:
    def cells(shard: Shard) -> list[Cell | str]:
        what_happened = _with_message(_STATES[shard.state], first_line(shard.message or ""))
        return [_name(shard.name, shard.required, layout), what_happened]

    absent = [shard for shard in report.shards if shard.state != "complete"]
    absent.sort(key=lambda shard: (not shard.required, shard.state == "pending"))
    title = "Missing Results ⚠️"
    if all(shard.state == "pending" for shard in absent):
        title = "Pending Results ⏳"
    return layout.table(title, ["Target", "What happened"], absent, cells)


def _outcomes(title: str, rows: list[Row], layout: Layout) -> list[Table]:
    return layout.table(
        title,
        ["Benchmark Name", "Stage", "What happened"],
        worst_first(rows),
        lambda row: [layout.name(row), row.stage or NOTHING, row.message or NOTHING],
        line=causes.line,
    )


def _kernels(report: Report, layout: Layout) -> list[Table]:
    several_targets = len({kernel.target for kernel in report.kernels}) > 1

    def cells(kernel: KernelVerdict) -> list[Cell | str]:
        name = kernel.name
        if several_targets:
            name += f" on {kernel.target}"
        speed = NOTHING
        if kernel.speedup and kernel.status == "passed":
            speed = numbers.times(kernel.speedup)
        status = {"passed": "✅ correct", "failed": "❌ failed", "untested": "untested"}[kernel.status]
        if "shared-failure" in kernel.causes:
            status = "fails on base too"
        return [
            _name(name, kernel.required, layout),
            clip(kernel.operator, layout.name_length),
            _with_message(status, kernel.message),
            speed,
        ]

    caption = ""
    if (score := report.kernel_score) and score.pass_rate is not None:
        caption = f"{score.passed} of {score.tested} tested kernels are correct ({score.pass_rate:.0%})."
        if score.speedup:
            caption += f" The geometric mean of their speed-ups over aten is {score.speedup:.2f}×."
    columns = ["Kernel", "Operator", "Result", "Against aten"]
    return layout.table("Kernels", columns, report.kernels, cells, range(3, 4), caption)


def _percentiles_in(rows: Sequence[Row]) -> list[str]:
    found = {name for row in rows if row.head_spread for name in row.head_spread.percentiles}
    return [name for name in ("p50", "p90", "p99") if name in found]


def _latencies(title: str, rows: Sequence[Row], layout: Layout) -> list[Table]:
    unit = _time_unit(rows[: layout.rows])
    compared = any(row.change is not None or row.verdict == "regressed" for row in rows)
    # Where there is room, a figure with nothing to compare it with gets its own interval.
    own_interval = not compared and layout.rows != COMMENT_ROWS
    tails = [] if layout.rows == COMMENT_ROWS else _percentiles_in(rows)

    def cells(row: Row) -> list[Cell | str]:
        scale = factor(row.unit, unit)

        def show(value: float | None) -> str:
            if scale and value is not None:
                return number(value * scale)
            return quantity(value, row.unit)

        def against(head: float | None, base: float | None) -> str:
            if base is None or head is None:
                return show(head)
            return f"{show(head)} (vs. {show(base)})"

        head, base = row.head_spread or Spread(samples=0), row.base_spread or Spread(samples=0)
        found: list[Cell | str] = [
            layout.name_of_a_latency(row),
            against(row.head, row.base),
            against(head.median, base.median),
            show(head.stddev),
        ]
        found += [against(head.percentiles.get(name), base.percentiles.get(name)) for name in tails]
        if compared:
            found.append(_change(row))
        elif own_interval and head.interval:
            low, high = head.interval
            found.append(f"{show(max(low, 0))} to {show(max(high, 0))}")
        elif own_interval:
            found.append(NOTHING)
        return found

    columns = ["Benchmark Name", f"Average Latency ({unit})", f"Median Latency ({unit})"]
    columns.append(f"Latency Standard Deviation ({unit})")
    columns += [f"{name} ({unit})" for name in tails]
    if compared:
        columns.append(_change_title(rows))
    elif own_interval:
        columns.append(f"99% interval ({unit})")
    return layout.table(title, columns, rows, cells, range(1, len(columns)), line=causes.line)


def _time_unit(rows: Sequence[Row]) -> str:
    least = min((row.head * (factor(row.unit, "ms") or 1) for row in rows if row.head), default=1)
    if least >= 1e-2:
        return "ms"
    if least >= 1e-4:
        return "µs"
    return "ns"


def _changed(what: str, rows: list[Row], layout: Layout) -> list[Table]:
    verdicts = {row.verdict for row in rows}
    if len(verdicts) > 1:
        return _metrics(f"Changed {what} 🚩", worst_first(rows), layout)
    if verdicts == {"regressed"}:
        return _metrics(f"Regressed {what} 🚩", worst_first(rows), layout, verdicts=False)
    return _metrics(f"Improved {what} 🎉", worst_first(rows), layout, verdicts=False)


def _metrics(title: str, rows: Sequence[Row], layout: Layout, verdicts: bool = True) -> list[Table]:
    compared = any(row.base is not None for row in rows)

    def cells(row: Row) -> list[Cell | str]:
        value = quantity(row.head, row.unit)
        if row.base is not None:
            value += f" (vs. {quantity(row.base, row.unit)})"
        found: list[Cell | str] = [layout.name(row), row.metric, value]
        if compared:
            found.append(_change(row))
        if verdicts:
            found.append(_with_message(row.verdict, row.message))
        return found

    columns = ["Benchmark Name", "Metric", "Value"]
    if compared:
        columns.append(_change_title(rows))
    figures = range(2, len(columns))
    if verdicts:
        columns.append("Verdict")
    return layout.table(title, columns, rows, cells, figures, line=causes.line)


def _change(row: Row) -> str:
    if row.base_commit and row.change:
        return f"{numbers.change(row)} since {short(row.base_commit)}"
    return numbers.change(row)


def _change_title(rows: Sequence[Row]) -> str:
    if any(row.interval and row.rule != "threshold" for row in rows):
        return _CHANGE
    return "Change"
