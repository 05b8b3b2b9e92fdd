"""A finding's cause in words: the line under its row, and the tables that go with it."""

from collections.abc import Sequence

from abreast.report.numbers import NOTHING, count, number, percent
from abreast.report.selection import Rows, worst_first
from abreast.report.table import Cell, Code, Layout, Line, Table, clip, clip_name
from abreast.schema.explanations import Difference, Divergence, Part, Profile, SlowPart
from abreast.schema.report import OUTPUTS, Row

_NAME_LENGTH = 60
_PARTS_IN_MARKDOWN = 12
_SUDDEN = 5  # Times the error before it.


def line(row: Row) -> Line:
    """Such as: 86% of it: `layer.7.mlp` (`matmul_128x1536x384`), 1.9 → 6.4 ms."""
    sentences = [_of_reasons(row)]
    if row.explanation and row.explanation.profile:
        sentences.append(_of_profile(row.explanation.profile))
    if row.explanation and row.explanation.divergence:
        sentences.append(_of_divergence(row.explanation.divergence))
    sentences.append(_of_differences([one for one in row.differences if one.kind != "count" or row.metric != OUTPUTS]))
    words: list[str | Code] = []
    for sentence in filter(None, sentences):
        words += [" ", *sentence] if words else sentence
    return tuple(words)


def _code(name: str) -> Code:
    return Code(clip_name(name, _NAME_LENGTH))


def _place(layer: str, operation: str) -> Line:
    if not layer:
        return (_code(operation),)
    # A Sequential only numbers its layers.
    return ("layer " if layer[0].isdigit() else "", _code(layer), " (", _code(operation), ")")


def _of_reasons(row: Row) -> Line:
    if not row.reasons or row.verdict != "regressed":
        return ()
    return (Code(clip(row.reasons[0], 2 * _NAME_LENGTH)), ".")


def _of_profile(profile: Profile) -> Line:
    if profile.cause:
        return _of_cause(profile.cause)
    if profile.several:
        share, first = min(1, sum(part.share for part in profile.several)), profile.several[0]
        lead = f"{share:.0%} of it in {count(len(profile.several), 'layer')}, most in "
        return (lead, *_place(first.layer, first.operation), f", {_span(first)} ms.")
    if profile.finding == "unclear":
        return ("No layer stands out from the noise.",)
    if profile.finding == "not-seen":
        return ("A profile of its calls does not show this slowdown.",)
    if profile.finding != "spread":
        return ()
    changes = ", ".join(f"{amount} {change}" for change, amount in profile.changes.items())
    return (f"Spread over the model (operations: {changes})." if changes else "Spread over the model.",)


def _of_cause(cause: SlowPart) -> Line:
    where = f" in {count(cause.layers, 'layer')}" if cause.layers > 1 else ""
    return (f"{cause.share:.0%} of it: ", *_place(cause.layer, cause.operation), f"{where}, {_span(cause)} ms.")


def _span(cause: SlowPart) -> str:
    return f"{number(cause.base)} → {number(cause.head)}"


def _of_divergence(found: Divergence) -> Line:
    first, lead = found.first, "First wrong: "
    if not found.is_exact:
        lead = "Wrong at or before "
    elif first.error < _SUDDEN * found.error_before:
        lead = "The error grows along the model, and is clear at "
    size = f"{_error(first.error)} off {found.against}"
    if first.has_nan:
        size = f"with a NaN or a shape that {found.against} does not have"
    return (lead, *_place(first.layer, first.operation), f", {size}.")


def _error(fraction: float) -> str:
    return percent(fraction) if fraction >= 1e-3 else f"{fraction * 100:.1g}%"


def _of_differences(differences: Sequence[Difference]) -> Line:
    if not differences:
        return ()
    first, more = differences[0], f", and {len(differences) - 1} more." if differences[1:] else "."
    if first.kind == "file":
        return ("Head has changed ", _code(first.name), more)
    if first.head is None:
        return ("Head drops ", _code(first.base or "" if first.kind == "flags" else first.name), more)
    if first.kind == "flags":
        return ("Head adds ", _code(first.head), more)
    before = () if first.base is None else (" (vs. ", _code(first.base), ")")
    return ("Head has ", _code(first.name), " ", _code(first.head), *before, more)


def explained(rows: Rows) -> list[Row]:
    return worst_first(row for row in rows.of(("outputs", "latency")) if row.explanation)


def remarks_on(row: Row) -> list[str]:
    """Where its files are, and why a part of its explanation is missing."""
    assert row.explanation is not None
    found = [f"It could not be fully explained: {clip(problem, 300)}" for problem in row.explanation.problems[:3]]
    if row.explanation.folder:
        found.append(f"Its files are in the folder {clip_name(row.explanation.folder, 200)}.")
    if row.explanation.divergence and (size := row.explanation.divergence.piece):
        found.append(
            f"The folder piece holds {count(size, 'node')} of the model, with inputs on which that alone fails."
        )
    return found


def tables(row: Row, layout: Layout) -> list[Table]:
    """Those of one explained row."""
    assert row.explanation is not None
    found = layout.table(
        "What Differs",
        ["Kind", "Name", "Base", "Head"],
        row.differences,
        lambda own: [own.kind.capitalize(), own.name, own.base or NOTHING, own.head or NOTHING],
    )
    if profile := row.explanation.profile:
        found += _parts(profile, layout)
    return found


def _parts(profile: Profile, layout: Layout) -> list[Table]:
    slowdown = profile.head - profile.base
    has_shares = profile.finding in ("cause", "several", "unclear", "spread") and slowdown > 1e-9

    def cells(part: Part) -> list[Cell | str]:
        operation = f"{part.before} → {part.operation}" if part.before else part.operation
        found: list[Cell | str] = [part.layer or NOTHING, Cell(clip(operation, layout.text_length), tag=part.change)]
        if profile.finding != "no-base":
            found.append(number(part.base))
        found.append(number(part.head))
        if has_shares:
            found.append(f"{(part.head - part.base) / slowdown:z,.0%}")
        return found

    columns = ["Layer", "Operation", "Base (ms)", "Head (ms)"]
    if profile.finding == "no-base":
        columns.remove("Base (ms)")
    if has_shares:
        columns.append("Share of the slowdown")
    parts = profile.parts if has_shares else sorted(profile.parts, key=lambda part: -part.head)
    if layout.rows is not None:
        parts = parts[:_PARTS_IN_MARKDOWN]
    return layout.table("Where the Time Goes", columns, parts, cells, range(2, len(columns)))


def counts(rows: Rows, layout: Layout) -> list[Table]:
    """Exact figures that decide no verdict, and each graph break and recompile."""
    figures = [(row, name, *sides) for row in rows.of("outputs") for name, sides in row.counts.items()]
    reasons = [(row, reason) for row in worst_first(rows.of("compile")) for reason in row.reasons]

    def cells(figure: tuple[Row, str, int | None, int]) -> list[Cell | str]:
        row, name, base, head = figure
        return [layout.name(row), name, f"{head:,}" if base is None else f"{head:,} (vs. {base:,})"]

    return [
        *layout.table("Counts", ["Benchmark Name", "Of", "Count"], figures, cells, range(2, 3)),
        *layout.table(
            "Graph Breaks and Recompiles",
            ["Benchmark Name", "Metric", "Where and why"],
            reasons,
            lambda pair: [layout.name(pair[0]), pair[0].metric, pair[1]],
        ),
    ]
