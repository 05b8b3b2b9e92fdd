"""The table of the language models."""

from abreast.report.numbers import NOTHING, number, quantity
from abreast.report.selection import Rows
from abreast.report.table import Cell, Layout, Table
from abreast.schema.report import FIRST_TOKEN, Row
from abreast.schema.results import TokenAgreement


def table(rows: Rows, layout: Layout) -> list[Table]:
    """Those that choose other tokens than the reference come first."""
    figures = {(row.benchmark, row.metric): row for row in rows.of(("latency", "restated"))}
    models = [row for row in rows.of("outputs") if row.tokens or (row.benchmark, FIRST_TOKEN) in figures]
    models.sort(key=lambda row: (row.tokens is None or row.tokens.first_difference is None, row.benchmark))

    def cells(row: Row) -> list[Cell | str]:
        first, rate = figures.get((row.benchmark, FIRST_TOKEN)), figures.get((row.benchmark, "rate"))
        if first and first.verdict == "identical":
            return [layout.name(row), first.verdict, first.verdict, _agreement(row.tokens)]
        return [layout.name(row), _figure(first, with_unit=True), _figure(rate), _agreement(row.tokens)]

    columns = ["Benchmark Name", "First Token", "Tokens/s", "Tokens as the Reference's"]
    return layout.table("Generation", columns, models, cells, range(1, 3))


def _figure(row: Row | None, with_unit: bool = False) -> str:
    if row is None or row.head is None:
        return NOTHING
    values = [value for value in (row.head, row.base) if value is not None]
    head, *base = (quantity(value, row.unit) if with_unit else number(value) for value in values)
    return f"{head} (vs. {base[0]})" if base else head


def _agreement(tokens: TokenAgreement | None) -> str:
    if tokens is None or not tokens.total:
        return NOTHING
    share = f"{tokens.agreeing} of {tokens.total} ({tokens.agreeing * 100 // tokens.total}%)"
    if tokens.first_difference is None:
        return share
    return f"{share}, the first other at step {tokens.first_difference}"
