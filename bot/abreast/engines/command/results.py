"""The figures of one run of a `command` model."""

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path
from statistics import fmean

from abreast.api import Figures, InputError, StageFailed
from abreast.formats.read import read_any
from abreast.schema.files import MAX_JSON_BYTES, read_text
from abreast.schema.results import Metric, Outcome, Results, tally_of

_PART_OF_A_VALUE = re.compile(r"[\w.+-]*\s*")


def of_time(seconds: float) -> Figures:
    return Figures({("", "latency"): Metric(unit="ms", samples=[seconds * 1000], kind="paired")})


def read(root: Path, glob: str, fresh: Sequence[str]) -> Figures:
    """Samples within one run are not independent, so each figure counts once: as their mean, over all the files."""
    if not fresh:
        message = f'The command wrote no file that matches "{glob}".'
        if older := sum(file.is_file() for file in root.glob(glob)):
            message += f" Older files that match ({older}) do not count."
        raise StageFailed(f"{message} Correct `results` or the command.")
    files = [_read_whole(root, name) for name in fresh]
    seen: dict[tuple[str, str], list[Metric]] = defaultdict(list)
    unmeasured: dict[str, Outcome] = {}
    for file in files:
        for result in file.benchmarks:
            name = " ".join(result.id.split()).replace("/", ":") or "unnamed"
            if result.head is None:
                continue
            if result.head.status != "passed":
                unmeasured[name] = result.head
                continue
            for kind, metric in result.head.metrics.items():
                if metric.samples:
                    seen[name, kind].append(metric)
    if not seen and not unmeasured:
        raise StageFailed(f"{fresh[0]} holds no figure. Have the command write its metrics there.")
    values = {key: _mean(metrics) for key, metrics in seen.items()}
    return Figures(values, unmeasured, [note for file in files for note in file.notes])


def _mean(metrics: Sequence[Metric]) -> Metric:
    mean = fmean(fmean(metric.samples) for metric in metrics)
    return Metric(unit=metrics[0].unit, samples=[mean], kind="paired", better=metrics[0].better)


def _read_whole(root: Path, name: str) -> Results:
    """Nobody knows what the rest of a cut file would have said, so it is never a failure that base can share."""
    try:
        results = read_any(root / name)
    except InputError as error:
        raise StageFailed(str(error), machine_fault=_breaks_off(read_text(root / name, MAX_JSON_BYTES))) from None
    if results.pending or results.head.error or (results.format > 1 and results.tally != tally_of(results)):
        raise StageFailed(f"{name} is of a run that did not finish. See the command's log.", machine_fault=True)
    return results


def _breaks_off(text: str) -> bool:
    """Whether the text is the beginning of XML, of JSON or of lines of JSON, and no more."""
    if text.lstrip().startswith("<?xml"):
        return not text.rstrip().endswith(("</Catch2TestRun>", "</Catch>"))
    if text.lstrip()[:1] not in ("", "[", "{"):
        return False
    try:
        json.loads(text)
    except json.JSONDecodeError as error:
        if error.msg == "Extra data" and "\n" in text.strip():
            return _breaks_off(text.strip().rpartition("\n")[2])
        return error.msg.startswith("Unterminated string") or bool(_PART_OF_A_VALUE.fullmatch(text, error.pos))
    except (ValueError, RecursionError):
        return False
    return False
