"""Head's variants and targets beside one another: bf16 against fp32, or IREE against eager."""

from collections import defaultdict
from collections.abc import Iterator

from abreast.report.numbers import NOTHING, quantity, times
from abreast.report.table import Cell, Layout, Table
from abreast.schema.errors import InputError, suggestion
from abreast.schema.report import LATENCIES, Report, Row
from abreast.schema.units import factor

_CAPTION = "These are head's figures. They were not measured in alternation, so small differences mean little."


def side_by_side(report: Report, layout: Layout, against: str | None) -> list[Table]:
    """`against` is a target or a variant's `key=value`. Without it, each case's first benchmark is the reference."""
    cases: dict[tuple[str, str, str], list[Row]] = defaultdict(list)
    known: set[str] = set()
    for row in report.rows:
        if row.metric in LATENCIES and row.head and row.head > 0:
            cases[row.model, row.case, row.metric].append(row)
            known.update(_labels(row))
    if against is not None and against not in known:
        problem = f'no timed benchmark has the target or variant "{against}"'
        raise InputError(f"--against: {problem}. {suggestion(against, known)}")
    memory = {row.benchmark: row for row in report.rows if row.metric == "peak-memory"}

    def cells(pair: tuple[Row, Row]) -> list[Cell | str]:
        row, reference = pair
        differs = [label for label in _labels(reference) if label not in _labels(row)]
        scale = factor(reference.unit, row.unit)
        speed = peak = NOTHING
        if scale and row.head and reference.head:
            speed = times(reference.head * scale / row.head)
        if usage := memory.get(row.benchmark):
            peak = quantity(usage.head, usage.unit)
        return [
            layout.name_of_a_latency(row),
            ", ".join(differs) or reference.benchmark,
            f"{quantity(row.head, row.unit)} (vs. {quantity(reference.head, reference.unit)})",
            speed,
            peak,
        ]

    pairs: list[tuple[Row, Row]] = []
    for rows in cases.values():
        pairs += _pairs(rows, against)
    columns = ["Benchmark Name", "Against", "Average Latency", "Speed", "Peak Memory"]
    return layout.table("Side by Side", columns, pairs, cells, range(2, 5), _CAPTION)


def _labels(row: Row) -> list[str]:
    return [row.target, *(f"{key}={value}" for key, value in row.variant.items())]


def _pairs(rows: list[Row], against: str | None) -> Iterator[tuple[Row, Row]]:
    """Each row with the reference that is most like it."""
    labels = {row.benchmark: set(_labels(row)) for row in rows}
    references = rows[:1]
    if against:
        references = [row for row in rows if against in labels[row.benchmark]]
    if not references:
        return
    names = {row.benchmark for row in references}
    for row in rows:
        if row.benchmark not in names:
            own = labels[row.benchmark]
            yield row, min(references, key=lambda other: len(own ^ labels[other.benchmark]))
