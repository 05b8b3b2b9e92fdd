"""The last timed call of a process, against the call that passed its check."""

from dataclasses import replace
from functools import partial
from pathlib import Path

from abreast.api import TorchProgram
from abreast.run.checks.own import judged
from abreast.run.trial import Call, Trial
from abreast.timing.samplers import LastCallCheck


def check_of(trial: Trial) -> LastCallCheck | None:
    """None if the user wants no check, or if the model keeps state that cannot be put back."""
    outputs, model = trial.outputs, trial.model
    assert outputs is not None and model is not None
    if not outputs.calls or trial.benchmark.options.check == "runs" or model.program.has_state:
        return None
    first = replace(outputs.calls[0], left_out=frozenset(["attribute"]))  # A module may keep anything in those.
    if outputs.put_back and _problem(trial, first, outputs.put_back):
        return None
    loaded = trial.executable and trial.executable.program
    return LastCallCheck(first.inputs.path, partial(_problem, trial, first), isinstance(loaded, TorchProgram))


def _problem(trial: Trial, first: Call, file: Path) -> str | None:
    return judged(trial, (replace(first, file=file),), (first,), "its first call, on the last timed call").problem
