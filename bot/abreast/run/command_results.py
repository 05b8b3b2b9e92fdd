"""The figures of one run of a `command` model."""

from collections import defaultdict
from collections.abc import Mapping
from dataclasses import dataclass, field
from pathlib import Path, PurePath
from statistics import fmean

from abreast.formats.read import read_any
from abreast.run.workers import WorkerError
from abreast.schema.errors import InputError
from abreast.schema.results import Metric, Outcome

ITSELF = ""
"""The name under which the command's own time stands."""

Stamps = Mapping[Path, tuple[int, int, int]]


@dataclass(frozen=True)
class Figures:
    values: dict[tuple[str, str], Metric] = field(default_factory=dict)  # By name and metric, with one sample each.
    unmeasured: dict[str, Outcome] = field(default_factory=dict)  # What the driver says has failed, or skipped.
    notes: list[str] = field(default_factory=list)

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


def read_fresh(root: Path, glob: str, before: Stamps) -> Figures:
    """Samples within one run are not independent, so each figure counts once: as their mean, over all the files."""
    fresh = [file for file, stamp in sorted(stamps(root, glob).items()) if before.get(file) != stamp]
    if not fresh:
        stale = f" Older files that match ({len(before)}) do not count." if before else ""
        raise WorkerError(f'The command wrote no file that matches "{glob}".{stale} Correct `results` or the command.')
    figures = Figures()
    seen: dict[tuple[str, str], list[Metric]] = defaultdict(list)
    for results in map(read_any, fresh):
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
        raise WorkerError(f"{fresh[0].relative_to(root)} holds no figure. Have the command write its metrics there.")
    return figures
