"""The figures of one run of a `command` model."""

import json
import re
from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from statistics import fmean

from abreast.formats.read import read_any
from abreast.run.workers import MachineFaultError, WorkerError
from abreast.schema.errors import InputError
from abreast.schema.files import MAX_JSON_BYTES, read_text
from abreast.schema.results import Metric, Outcome, Results, tally_of

ITSELF = ""
"""The name under which the command's own time stands."""

_PART_OF_A_VALUE = re.compile(r"[\w.+-]*\s*")

Stamps = Mapping[Path, tuple[int, int, int]]


@dataclass(frozen=True)
class Figures:
    values: dict[tuple[str, str], Metric] = field(default_factory=dict)  # By name and metric, with one sample each.
    unmeasured: dict[str, Outcome] = field(default_factory=dict)  # What the driver says has failed, or skipped.
    notes: list[str] = field(default_factory=list)
    log: str = ""

    @property
    def names(self) -> list[str]:
        return [*(name for name, _ in self.values), *self.unmeasured]


def of_time(seconds: float) -> Figures:
    return Figures({(ITSELF, "latency"): Metric(unit="ms", samples=[seconds * 1000], kind="paired")})


def stamps(root: Path, glob: str) -> Stamps:
    """The files that match, each with what changes when it is written."""
    if PurePath(glob).is_absolute() or ".." in PurePath(glob).parts:
        raise InputError(f'results = "{glob}" leaves the checkout, so the sides would share it. Give a path inside.')
    try:
        found = {file: file.stat() for file in root.glob(glob) if file.is_file()}
    except (ValueError, IndexError):
        raise InputError(f'results = "{glob}" is no glob of files. Write it like out/**/metrics-*.json.') from None
    return {file: (facts.st_ino, facts.st_ctime_ns, facts.st_size) for file, facts in found.items()}


def read_fresh(root: Path, glob: str, before: Stamps, log: str) -> Figures:
    """Samples within one run are not independent, so each figure counts once: as their mean, over all the files."""
    fresh = [file for file, stamp in sorted(stamps(root, glob).items()) if before.get(file) != stamp]
    if not fresh:
        stale = f" Older files that match ({len(before)}) do not count." if before else ""
        message = f'The command wrote no file that matches "{glob}".{stale} Correct `results` or the command.'
        raise WorkerError(message, log)
    figures = Figures(log=log)
    seen: dict[tuple[str, str], list[Metric]] = defaultdict(list)
    for file in fresh:
        results = _read_whole(file, root, log)
        figures.notes.extend(results.notes)
        for one in results.benchmarks:
            name = " ".join(one.id.split()).replace("/", ":") or "unnamed"
            if one.head and one.head.status != "passed":
                figures.unmeasured[name] = one.head
            for kind, metric in one.head.metrics.items() if one.head and one.head.status == "passed" else ():
                seen[name, kind] += [metric] if metric.samples else []
    for key, metrics in seen.items():
        if metrics:
            mean = fmean(fmean(metric.samples) for metric in metrics)
            figures.values[key] = Metric(unit=metrics[0].unit, samples=[mean], kind="paired", better=metrics[0].better)
    if not figures.names:
        message = f"{fresh[0].relative_to(root)} holds no figure. Have the command write its metrics there."
        raise WorkerError(message, log)
    return figures


def _read_whole(file: Path, root: Path, log: str) -> Results:
    """Nobody knows what the rest of a cut file would have said, so it is never a failure that base can share."""
    try:
        results = read_any(file)
    except InputError as error:
        if _breaks_off(read_text(file, MAX_JSON_BYTES)):
            raise MachineFaultError(str(error), log) from None
        raise WorkerError(str(error), log) from None
    if results.pending or results.head.error or (results.format > 1 and results.tally != tally_of(results)):
        raise MachineFaultError(
            f"{file.relative_to(root)} is of a run that did not finish. See the command's log.", log
        )
    return results


def _breaks_off(text: str) -> bool:
    """Whether the text is the beginning of a JSON list or object, and no more."""
    if text.lstrip()[:1] not in ("", "[", "{"):
        return False
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        return error.msg.startswith("Unterminated string") or bool(_PART_OF_A_VALUE.fullmatch(text, error.pos))
    except (ValueError, RecursionError):
        return False
    return False
