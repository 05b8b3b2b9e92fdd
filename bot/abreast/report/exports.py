"""The formats that programs read: JSON, CSV and JUnit XML."""

import csv
import io
import json
from collections import defaultdict
from collections.abc import Iterable, Sequence
from xml.etree import ElementTree

from abreast.report import escape, numbers
from abreast.schema.records import Record
from abreast.schema.report import OUTPUTS, Report, Row

_COLUMNS = (
    "benchmark model case target variant metric unit base head change low high verdict accepted rule stage message"
)
_KERNEL_COLUMNS = "target operator kernel status speedup models message"
_NO_ANSWER = ("skipped", "xfailed", "missing", "inconclusive", "incomparable", "invalid")


def as_json(report: Report) -> str:
    """One line for each obligation and row, so that a large report is quick to write and can be searched with grep."""
    head = json.dumps(report.model_dump(mode="json", exclude={"ledger", "rows"}), indent=2).removesuffix("\n}")
    text = f'{head},\n  "ledger": {_lines(report.ledger)},\n  "rows": {_lines(report.rows)}\n}}\n'
    return text.replace("##[", "#\\u0023[")  # The Actions runner obeys "##[" anywhere in a line of its log.


def _lines(records: Sequence[Record]) -> str:
    lines = ",".join(f"\n    {json.dumps(record.model_dump(mode='json'))}" for record in records)
    return f"[{lines}\n  ]"


def as_csv(report: Report) -> str:
    return _csv(
        _COLUMNS,
        (
            [
                *(row.benchmark, row.model, row.case, row.target),
                "/".join(f"{key}={value}" for key, value in sorted(row.variant.items())),
                *(row.metric, row.unit, row.base, row.head, row.change, *(row.interval or (None, None))),
                *(row.verdict, str(row.accepted).lower(), row.rule, row.stage, row.message),
            ]
            for row in report.rows
        ),
    )


def kernels_csv(report: Report) -> str:
    return _csv(
        _KERNEL_COLUMNS,
        (
            [
                kernel.target,
                kernel.operator,
                kernel.name,
                kernel.status,
                kernel.speedup,
                " ".join(kernel.models),
                kernel.message,
            ]
            for kernel in sorted(report.kernels, key=lambda kernel: (kernel.target, kernel.operator))
        ),
    )


def as_junit(report: Report) -> str:
    """A test fails just where it fails the gate. Whatever else is not a plain pass is skipped, with the reason."""
    blocking = {(it.target, it.subject, it.metric or OUTPUTS): it.why for it in report.ledger if it.blocks}
    # What is owed of a figure that has no row falls to the benchmark's first row.
    tests = {(row.target, row.benchmark, row.metric) for row in report.rows}
    blocking |= {(*key[:2], OUTPUTS): why for key, why in blocking.items() if key not in tests}
    suites: dict[str, list[ElementTree.Element]] = defaultdict(list)
    gate = "; ".join(reason.text for reason in report.reasons)
    suites["abreast"].append(_case("abreast", "gate", None if report.passed else "failure", gate))
    for kernel in report.kernels:
        fails = (kernel.target, kernel.name, OUTPUTS) in blocking
        result = "failure" if fails else None if kernel.status == "passed" else "skipped"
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

    root = ElementTree.Element("testsuites", _totals([case for cases in suites.values() for case in cases]))
    for name, cases in suites.items():
        ElementTree.SubElement(root, "testsuite", {"name": escape.visible(name), **_totals(cases)}).extend(cases)
    ElementTree.indent(root)
    return f'<?xml version="1.0" encoding="utf-8"?>\n{ElementTree.tostring(root, encoding="unicode")}\n'


def _csv(columns: str, rows: Iterable[Sequence[str | float | None]]) -> str:
    out = io.StringIO()
    writer = csv.writer(out, lineterminator="\n")
    writer.writerow(columns.split())
    writer.writerows([escape.csv_cell(cell) if isinstance(cell, str) else cell for cell in row] for row in rows)
    return out.getvalue()


def _describe(row: Row) -> str:
    figures = ""
    if row.head is not None and row.base is not None:
        figures = f"{numbers.quantity(row.head, row.unit)} vs. {numbers.quantity(row.base, row.unit)}"
        figures += f", {numbers.change(row)}"
    return ": ".join(filter(None, [row.verdict + (f" at {row.stage}" if row.stage else ""), figures, row.message]))


def _case(group: str, name: str, result: str | None, message: str, detail: str = "") -> ElementTree.Element:
    case = ElementTree.Element("testcase", classname=escape.visible(group), name=escape.visible(name))
    if result:
        ElementTree.SubElement(case, result, message=escape.visible(message)).text = escape.lines(detail.strip())
    return case


def _totals(cases: Sequence[ElementTree.Element]) -> dict[str, str]:
    results = [child.tag for case in cases for child in case]
    counts = {"tests": len(cases), "failures": results.count("failure"), "errors": 0}
    return {key: str(value) for key, value in (counts | {"skipped": results.count("skipped")}).items()}
