"""The formats that programs read: JSON, CSV and JUnit XML."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from itertools import chain
from xml.etree import ElementTree

from abreast import terminal
from abreast.report import escape, numbers
from abreast.schema.records import Record
from abreast.schema.report import OUTPUTS, KernelVerdict, Report, Row

_COLUMNS = (
    "benchmark model case target variant metric unit base head change low high verdict accepted rule stage message"
)
_KERNEL_COLUMNS = "target operator kernel status speedup models message"
_NO_ANSWER = ("skipped", "xfailed", "missing", "inconclusive", "incomparable", "invalid")


def as_json(report: Report) -> str:
    """One line for each obligation and row, so that a large report is quick to write and can be searched with grep."""
    head = json.dumps(report.model_dump(mode="json", exclude={"ledger", "rows"}), indent=2).removesuffix("\n}")
    text = f'{head},\n  "ledger": {_lines(report.ledger)},\n  "rows": {_lines(report.rows)}\n}}\n'
    return terminal.inert_json(text)


def _lines(records: Sequence[Record]) -> str:
    lines = ",".join(f"\n    {json.dumps(record.model_dump(mode='json'))}" for record in records)
    return f"[{lines}\n  ]"


def as_csv(report: Report) -> str:
    return _csv(_COLUMNS, map(_row_cells, report.rows))


def _row_cells(row: Row) -> list[str | float | None]:
    variant = "/".join(f"{key}={value}" for key, value in sorted(row.variant.items()))
    low, high = row.interval or (None, None)
    return [
        *(row.benchmark, row.model, row.case, row.target, variant),
        *(row.metric, row.unit, row.base, row.head, row.change, low, high),
        *(row.verdict, str(row.accepted).lower(), row.rule, row.stage, row.message),
    ]


def kernels_csv(report: Report) -> str:
    kernels = sorted(report.kernels, key=lambda kernel: (kernel.target, kernel.operator))
    return _csv(_KERNEL_COLUMNS, map(_kernel_cells, kernels))


def _kernel_cells(kernel: KernelVerdict) -> list[str | float | None]:
    models = " ".join(kernel.models)
    return [kernel.target, kernel.operator, kernel.name, kernel.status, kernel.speedup, models, kernel.message]


def as_junit(report: Report) -> str:
    """A test fails just where it fails the gate. Whatever else is not a plain pass is skipped, with the reason."""
    blocking = _blocking(report)
    suites: dict[str, list[ElementTree.Element]] = defaultdict(list)
    gate = "; ".join(reason.text for reason in report.reasons)
    suites["abreast"].append(_case("abreast", "gate", None if report.passed else "failure", gate))
    for kernel in report.kernels:
        result = None
        if (kernel.target, kernel.name, OUTPUTS) in blocking:
            result = "failure"
        elif kernel.status != "passed":
            result = "skipped"
        suites[kernel.target].append(_case("kernels", kernel.name, result, kernel.message or kernel.status))
    for row in report.rows:
        if not row.follows:
            result, message = None, _describe(row)
            if why := blocking.get((row.target, row.benchmark, row.metric)):
                result = "failure"
                if not row.causes:
                    message = why
            elif row.causes or row.verdict in _NO_ANSWER:
                result = "skipped"
            detail = "\n".join([*row.commands, row.log or ""])
            suites[row.target].append(_case(row.benchmark, row.metric, result, message, detail))

    root = ElementTree.Element("testsuites", _totals(list(chain.from_iterable(suites.values()))))
    for name, cases in suites.items():
        ElementTree.SubElement(root, "testsuite", {"name": escape.visible(name), **_totals(cases)}).extend(cases)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _blocking(report: Report) -> dict[tuple[str | None, str, str], str]:
    """Why each test fails, by its target, subject and metric."""
    blocking = {}
    for obligation in report.ledger:
        if obligation.blocks:
            blocking[obligation.target, obligation.subject, obligation.metric or OUTPUTS] = obligation.why
    # What is owed of a figure that has no row falls to the benchmark's first row.
    tests = {(row.target, row.benchmark, row.metric) for row in report.rows}
    for (target, subject, metric), why in list(blocking.items()):
        if (target, subject, metric) not in tests:
            blocking[target, subject, OUTPUTS] = why
    return blocking


def _csv(columns: str, rows: Iterable[Sequence[str | float | None]]) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(columns.split())
    for row in rows:
        writer.writerow([escape.csv_cell(cell) if isinstance(cell, str) else cell for cell in row])
    return out.getvalue()


def _describe(row: Row) -> str:
    text: str = row.verdict
    if row.stage:
        text += f" at {row.stage}"
    if row.head is not None and row.base is not None:
        text += f": {numbers.quantity(row.head, row.unit)} vs. {numbers.quantity(row.base, row.unit)}"
        text += f", {numbers.change(row)}"
    if row.message:
        text += f": {row.message}"
    return text


def _case(group: str, name: str, result: str | None, message: str, detail: str = "") -> ElementTree.Element:
    case = ElementTree.Element("testcase", classname=escape.visible(group), name=escape.visible(name))
    if result:
        ElementTree.SubElement(case, result, message=escape.visible(message)).text = escape.lines(detail.strip())
    return case


def _totals(cases: Sequence[ElementTree.Element]) -> dict[str, str]:
    results = [child.tag for child in chain.from_iterable(cases)]
    return {
        "tests": str(len(cases)),
        "failures": str(results.count("failure")),
        "errors": "0",
        "skipped": str(results.count("skipped")),
    }
