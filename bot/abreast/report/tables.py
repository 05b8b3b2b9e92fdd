"""The tables of the comment, and the further ones of the full report."""

from collections.abc import Sequence

from abreast.compare.failures import first_line
from abreast.report import numbers
from abreast.report.headline import short
from abreast.report.numbers import NOTHING, number, quantity
from abreast.report.selection import Rows, worst_first
from abreast.report.table import COMMENT_ROWS, Cell, Layout, Table, clip, clip_name
from abreast.schema.report import KernelVerdict, Report, Row, Shard, Spread, Verdict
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


def summary(report: Report, rows: Rows, layout: Layout) -> list[Table]:
    """Whatever is broken, then whatever changed."""
    failures = rows.broken()
    raw = [row for row in rows.of("latency", "new", "incomparable") if row.head is not None]
    raw_others = [row for row in rows.of("other", "new", "incomparable") if row.head is not None]
    changed_others = rows.of(("other", "memory"), "regressed", "improved")
    return [
        *_absent_jobs(report, layout),
        *_outcomes("Failures ❌" if failures else "Known Failures", failures + rows.failures(shared=True), layout),
        *_kernels(report, layout),
        *_latencies("Regressed Latencies 🚩", worst_first(rows.of("latency", "regressed")), layout),
        *_latencies("Improved Latencies 🎉", worst_first(rows.of("latency", "improved")), layout),
        *_changed("Compilation Metrics", rows.of("compile", "regressed", "improved"), layout),
        *_changed("Run Metrics", changed_others, layout),
        *_latencies("Raw Latencies", sorted(raw, key=lambda row: -(row.head or 0)), layout),
        *_metrics("Raw Run Metrics", raw_others, layout),
    ]


def details(rows: Rows, layout: Layout) -> list[Table]:
    """All that the summary leaves out."""
    outputs = rows.of("outputs")
    quiet: tuple[Verdict, ...] = ("unchanged", "identical", "inconclusive", "invalid", "missing", "failed")
    loosened = [(row, change) for row in outputs for change in row.loosened]
    return [
        *layout.table(
            "Loosened Expectations", ["Benchmark Name", "Change"], loosened, lambda it: [layout.name(it[0]), it[1]]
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
        *layout.table(
            "Outputs",
            ["Benchmark Name", "Outputs"],
            sorted(rows.of("outputs", "passed"), key=lambda row: (row.outputs == "match", row.outputs or "")),
            lambda row: [layout.name(row), _with_message((row.outputs or "").replace("-", " "), row.message)],
        ),
    ]


def environments(report: Report, layout: Layout) -> list[Table]:
    """Each job's hardware, its engines, and every package in which its sides differ."""

    def cells(shard: Shard) -> list[str]:
        old = shard.base.packages if shard.base else {}
        new = shard.head.packages if shard.head else {}
        changed = [name for name in sorted({*old, *new}) if old and new and old.get(name) != new.get(name)]
        versions = [f"{name} {new.get(name, 'none')} (vs. {old.get(name, 'none')})" for name in changed]
        main = dict.fromkeys(["python", *(shard.head.engine_packages if shard.head else []), *_MAIN_PACKAGES])
        versions += [f"{name} {new[name]}" for name in main if name in new and name not in changed]
        hardware = shard.machine.hardware if shard.machine else ""
        return [shard.name, hardware or NOTHING, ", ".join([shard.tool or "", *versions])]

    return layout.table("Machines", ["Job", "Hardware", "Versions"], [it for it in report.shards if it.tool], cells)


def _with_message(word: str, message: str | None) -> str:
    return f"{word}: {message}" if message else word


def _by_name(rows: list[Row]) -> list[Row]:
    return sorted(rows, key=lambda row: row.benchmark)


def _absent_jobs(report: Report, layout: Layout) -> list[Table]:
    def cells(shard: Shard) -> list[Cell | str]:
        name = Cell(clip_name(shard.name, layout.name_length), tag=None if shard.required else "optional")
        return [name, _with_message(_STATES[shard.state], shard.message and first_line(shard.message))]

    absent = [shard for shard in report.shards if shard.state != "complete"]
    absent.sort(key=lambda shard: (not shard.required, shard.state == "pending"))
    title = "Pending Results ⏳" if all(shard.state == "pending" for shard in absent) else "Missing Results ⚠️"
    return layout.table(title, ["Target", "What happened"], absent, cells)


def _outcomes(title: str, rows: list[Row], layout: Layout) -> list[Table]:
    return layout.table(
        title,
        ["Benchmark Name", "Stage", "What happened"],
        worst_first(rows),
        lambda row: [layout.name(row), row.stage or NOTHING, row.message or NOTHING],
    )


def _kernels(report: Report, layout: Layout) -> list[Table]:
    several_targets = len({kernel.target for kernel in report.kernels}) > 1

    def cells(kernel: KernelVerdict) -> list[Cell | str]:
        name = f"{kernel.name} on {kernel.target}" if several_targets else kernel.name
        status = {"passed": "✅ correct", "failed": "❌ failed", "untested": "untested"}[kernel.status]
        if "shared-failure" in kernel.causes:
            status = "fails on base too"
        return [
            Cell(clip_name(name, layout.name_length), tag=None if kernel.required else "optional"),
            clip(kernel.operator, layout.name_length),
            _with_message(status, kernel.message),
            numbers.times(kernel.speedup) if kernel.speedup and kernel.status == "passed" else NOTHING,
        ]

    caption = ""
    if (score := report.kernel_score) and score.pass_rate is not None:
        caption = f"{score.passed} of {score.tested} tested kernels are correct ({score.pass_rate:.0%})."
        if score.speedup:
            caption += f" The geometric mean of their speed-ups over aten is {score.speedup:.2f}×."
    columns = ["KernelVerdict", "Operator", "Result", "Against aten"]
    return layout.table("Kernels", columns, report.kernels, cells, range(3, 4), caption)


def _latencies(title: str, rows: Sequence[Row], layout: Layout) -> list[Table]:
    unit = _time_unit(rows[: layout.rows])
    compared = any(row.change is not None or row.verdict == "regressed" for row in rows)
    # Where there is room, a figure with nothing to compare it with gets its own interval.
    own_interval = not compared and layout.rows != COMMENT_ROWS

    def cells(row: Row) -> list[Cell | str]:
        scale = factor(row.unit, unit)

        def show(value: float | None) -> str:
            return number(value * scale) if scale and value is not None else quantity(value, row.unit)

        def against(head: float | None, base: float | None) -> str:
            return show(head) if base is None or head is None else f"{show(head)} (vs. {show(base)})"

        head, base = row.head_spread or Spread(samples=0), row.base_spread or Spread(samples=0)
        found: list[Cell | str] = [
            layout.name(row),
            against(row.head, row.base),
            against(head.median, base.median),
            show(head.stddev),
        ]
        if own_interval:
            found.append(" to ".join(show(max(end, 0)) for end in head.interval) if head.interval else NOTHING)
        return [*found, _change(row)] if compared else found

    columns = ["Benchmark Name", f"Average Latency ({unit})", f"Median Latency ({unit})"]
    columns.append(f"Latency Standard Deviation ({unit})")
    columns += [_change_title(rows)] if compared else [f"99% interval ({unit})"] * own_interval
    return layout.table(title, columns, rows, cells, range(1, len(columns)))


def _time_unit(rows: Sequence[Row]) -> str:
    least = min((row.head * (factor(row.unit, "ms") or 1) for row in rows if row.head), default=1)
    return "ms" if least >= 1e-2 else "µs" if least >= 1e-4 else "ns"


def _changed(what: str, rows: list[Row], layout: Layout) -> list[Table]:
    verdicts = {row.verdict for row in rows}
    title = f"Regressed {what} 🚩" if verdicts == {"regressed"} else f"Improved {what} 🎉"
    if len(verdicts) > 1:
        return _metrics(f"Changed {what} 🚩", worst_first(rows), layout)
    return _metrics(title, worst_first(rows), layout, verdicts=False)


def _metrics(title: str, rows: Sequence[Row], layout: Layout, verdicts: bool = True) -> list[Table]:
    compared = any(row.base is not None for row in rows)

    def cells(row: Row) -> list[Cell | str]:
        value = quantity(row.head, row.unit) + ("" if row.base is None else f" (vs. {quantity(row.base, row.unit)})")
        verdict = _with_message(row.verdict, row.message)
        return [layout.name(row), row.metric, value, *[_change(row)] * compared, *[verdict] * verdicts]

    columns = ["Benchmark Name", "Metric", "Value", *[_change_title(rows)] * compared, *["Verdict"] * verdicts]
    return layout.table(title, columns, rows, cells, range(2, 3 + compared))


def _change(row: Row) -> str:
    return numbers.change(row) + (f" since {short(row.base_commit)}" if row.base_commit and row.change else "")


def _change_title(rows: Sequence[Row]) -> str:
    return _CHANGE if any(row.interval and row.rule != "threshold" for row in rows) else "Change"
