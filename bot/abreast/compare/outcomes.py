"""Whether a benchmark works: its `outputs` row."""

from typing import Any, get_args

from abreast.compare.entries import Entry
from abreast.compare.failures import fails_as_expected, is_shared
from abreast.compare.loosening import loosened
from abreast.schema.records import Mode, Stage
from abreast.schema.report import COMPILE_METRICS, OUTPUTS, Row
from abreast.schema.results import Checked, Metric, Outcome

_STAGES: tuple[Stage, ...] = get_args(Stage)
_LAST_STAGE: dict[Mode, Stage] = {"compile": "compile", "validate": "check", "measure": "measure"}


def row_of(entry: Entry, metric: str, **fields: Any) -> Row:
    result = entry.result
    return Row(
        benchmark=result.id,
        model=result.model,
        case=result.case,
        target=result.target,
        variant=result.variant,
        metric=metric,
        required=entry.required,
        **fields,
    )


def outputs_row(entry: Entry) -> Row:
    base, head = entry.result.base, entry.result.head
    if head is None:
        if base is None or entry.file.head.error or entry.result.id in entry.file.pending:
            return row_of(entry, OUTPUTS, verdict="missing", message="it did not finish", causes=["missing"])
        return row_of(entry, OUTPUTS, verdict="missing", message="head does not have it", causes=["removed"])
    if head.status == "failed" or head.machine_fault:
        fields = _failure(base, head)
    else:
        fields = _no_failure(head, entry.file.mode)
    if entry.file.mode == "compile" or (head.status == "passed" and head.stage in ("fetch", "import", "compile")):
        fields["outputs"] = "not-run"
    changes = list(entry.loosened)
    if base and not head.machine_fault:
        changes += loosened(base, head)
    return row_of(
        entry,
        OUTPUTS,
        stage=head.stage,
        base_problem=base_problem(entry),
        loosened=list(dict.fromkeys(changes)),
        tokens=head.checked.tokens if head.checked else None,
        facts=head.facts,
        counts={name: (base.counts.get(name) if base else None, count) for name, count in head.counts.items()},
        **fields,
    )


def usable_metrics(outcome: Outcome | None) -> dict[str, Metric]:
    """A wrong answer has no figures. One that was expected still shows how it compiles."""
    if outcome is None:
        return {}
    if outcome.status == "passed":
        return outcome.metrics
    if not fails_as_expected(outcome):
        return {}
    return {name: metric for name, metric in outcome.metrics.items() if name in COMPILE_METRICS}


def base_problem(entry: Entry) -> str | None:
    """Why a base that should have run gives nothing to compare with."""
    base = entry.result.base
    if why := unknown_base(entry):
        return why
    if base is None or base.status == "passed":
        return None
    what = f"base fails{_at(base)}"
    if base.status == "skipped":
        what = "base skips it"
    if base.message:
        return f"{what}: {base.message}"
    return what


def unknown_base(entry: Entry) -> str | None:
    """Why nothing is known of a base that was to be compared with. Base's own failure or skip is knowledge."""
    base, side = entry.result.base, entry.file.base
    if not entry.compared:
        return None
    if side and side.error:
        return "base could not run"
    if base and base.machine_fault:
        return f"base could not run: {base.message or 'the runner could not do the work'}"
    if base is None and entry.on_base:
        return "there is no result of it on base"
    return None


def _failure(base: Outcome | None, head: Outcome) -> dict[str, Any]:
    if head.xfail and fails_as_expected(head):
        return {"verdict": "xfailed", "message": head.xfail.reason}
    message = head.message or "it gave no message"
    if head.xfail and not head.machine_fault:
        message = f"expected to fail at {head.xfail.where}, but failed{_at(head)}: {message}"
    causes = ["failure"]
    if head.machine_fault:
        causes.append("missing")
    elif is_shared(base, head):
        causes = ["shared-failure"]
    return {"verdict": "failed", "message": message, "causes": causes, "commands": head.commands, "log": head.log}


def _no_failure(head: Outcome, mode: Mode) -> dict[str, Any]:
    if head.status == "skipped":
        return {"verdict": "skipped", "message": head.message}
    checked = head.checked or Checked(against="runs")
    change = checked.changed or checked.differs
    outputs = "match" if checked.compared else "not-compared"
    if change:
        outputs = "changed"
    if head.xfail is None:
        return {"verdict": "passed", "outputs": outputs, "message": change or " ".join(checked.notes) or head.message}
    reached = min(_STAGES.index(head.stage or "measure"), _STAGES.index(_LAST_STAGE[mode]))
    expected = f"expected to fail at {head.xfail.where} ({head.xfail.reason})"
    if _STAGES.index(head.xfail.stages[-1]) > reached:
        return {"verdict": "skipped", "message": f"{expected}, which this run does not reach"}
    message = f"{expected}, but passed. Remove the xfail."
    return {"verdict": "xpassed", "outputs": outputs, "message": message, "causes": ["xpass"]}


def _at(outcome: Outcome) -> str:
    return f" at {outcome.stage}" if outcome.stage else ""
