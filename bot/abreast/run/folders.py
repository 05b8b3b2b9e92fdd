"""The folder of a failure or a regression: each side's files, and the lines for the engine's own tools."""

import re
import shlex
import shutil
import tempfile
from dataclasses import replace
from pathlib import Path

from abreast.api import Failure, StageFailed
from abreast.cache import places
from abreast.compare.failures import fails_as_expected
from abreast.run import output_check
from abreast.run.comparison import Comparison
from abreast.run.trial import Trial
from abreast.schema.files import write_atomic
from abreast.worker import tensor_files, tensors

_STAGES_TO_REPEAT = ("compile", "run", "check", "measure")


def failures_folder(out: Path) -> Path:
    return out.with_name(f"{out.stem}-failures")


def folder_of(name: str, out: Path) -> Path:
    """For the benchmark with this id."""
    return failures_folder(out) / re.sub(r"[^\w.=+-]", "_", name)


def with_failures_kept(comparison: Comparison, out: Path) -> Comparison:
    """Give each unexpected failure its folder and its lines."""
    home = folder_of(comparison.id, out)
    places.remove(home)

    def with_lines(trial: Trial) -> Trial:
        failure, folder = trial.failure, home / trial.side.name
        if not failure or fails_as_expected(trial.outcome()) or not (lines := keep(trial, folder)):
            return trial
        commands = [f"cd {shlex.quote(str(folder.relative_to(out.parent)))}", *lines]
        return replace(trial, end=StageFailed(str(failure), failure.log, commands, failure.machine_fault))

    return comparison.each(with_lines)


def keep(trial: Trial, folder: Path) -> list[str]:
    """Gives the lines of its `repeat.sh`, if the engine has tools of its own."""
    if not trial.imported or trial.stage not in _STAGES_TO_REPEAT:
        return []
    draft = Path(tempfile.mkdtemp(dir=trial.side.home))
    lines = _fill(trial, draft)
    if lines:
        exported = [f"export {shlex.quote(f'{name}={value}')}" for name, value in trial.benchmark.options.env.items()]
        lines = [*exported, *lines]
        write_atomic(draft / "repeat.sh", "\n".join(["set -e", 'cd "$(dirname "$0")"', *lines, ""]))
    if any(draft.iterdir()):
        draft.chmod(0o755)
        folder.parent.mkdir(parents=True, exist_ok=True)
        shutil.move(draft, folder)
    return lines


def _fill(trial: Trial, folder: Path) -> list[str]:
    assert trial.imported is not None and trial.stage is not None
    program = trial.executable.program if trial.executable else trial.imported.program
    call = output_check.failed_call(trial)
    inputs = call.inputs if call else trial.imported.inputs
    outputs = output_check.files_to_write(trial) if trial.failure else []
    output_check.keep_outputs(trial, folder)
    failure = Failure(trial.stage, program, inputs, trial.facts, outputs)
    lines = trial.benchmark.engine.reproduce(trial.benchmark, failure, folder)
    if not lines and call:
        for position, tensor in enumerate(tensors.load(call.inputs.path)):
            tensor_files.write(tensor, folder, f"input-{position}")
    if lines and outputs:
        output_check.keep_check(trial, folder)
        lines.append(output_check.LINE)
    return lines
