"""The files with which a failure's folder checks outputs as abreast did: the right ones, the rules, and `check.pyz`."""

import json
import zipfile
from pathlib import Path
from typing import Any

import abreast
from abreast.api.agreement import standalone
from abreast.api.agreement.floats import is_float
from abreast.api.agreement.limits import limits_for
from abreast.api.agreement.pairing import of_role, paired
from abreast.run.checks.calls import as_named_for
from abreast.run.trial import Call, Trial
from abreast.worker import Tensor, tensor_files

LINE = "python3 check.pyz"

_PACKAGES = ("", "api/", "api/agreement/", "worker/")
_MODULES = (
    *(f"api/agreement/{name}" for name in ("standalone", "one_tensor", "floats", "discrete", "pairing")),
    *(f"worker/{name}" for name in ("interface", "magnitudes", "narrow", "tensor_files", "tensors")),
)


def failed_call(trial: Trial) -> Call | None:
    """The first that had the inputs on which it failed."""
    calls = trial.outputs.calls if trial.outputs else ()
    same = [call for call in calls if trial.right and call.inputs.digest == trial.right.inputs.digest]
    return next((call for call in (*same, *calls) if call.file), None)


def keep_outputs(trial: Trial, folder: Path) -> None:
    """Those that it gave, and the right ones."""
    for stem, call in (("actual", failed_call(trial)), ("expected", trial.right)):
        for position, tensor in enumerate(_outputs(call)):
            tensor_files.write(tensor, folder, f"{stem}-{position}")


def files_to_write(trial: Trial) -> list[str]:
    return [tensor_files.name_for(f"got-{at}", tensor) for at, tensor in enumerate(_outputs(failed_call(trial)))]


def keep_check(trial: Trial, folder: Path) -> None:
    """After `keep_outputs`."""
    rules = _rules(trial)
    if not any(standalone.problems(rules, folder, "actual")):
        rules["beyond-one-call"] = str(trial.failure)
    (folder / standalone.RULES).write_text(json.dumps(rules, indent=2) + "\n")
    source = Path(abreast.__file__).parent
    with zipfile.ZipFile(folder / "check.pyz", "w") as archive:
        archive.writestr("__main__.py", f"from {standalone.__name__} import main\n\nmain()\n")
        for package in _PACKAGES:
            archive.writestr(f"abreast/{package}__init__.py", "")
        for module in _MODULES:
            archive.writestr(f"abreast/{module}.py", (source / f"{module}.py").read_bytes())


def _rules(trial: Trial) -> dict[str, Any]:
    benchmark, got, right = trial.benchmark, _outputs(failed_call(trial)), _outputs(trial.right)
    is_expected = trial.right is not None and trial.right.is_expected
    expected = [_entry(tensor, f"expected-{at}") | {"output": None} for at, tensor in enumerate(right)]
    for pair in paired(got, as_named_for(got, right) if is_expected else right).pairs:
        limits = limits_for(pair, benchmark.options.tolerance, any(map(is_float, right)))
        expected[pair.position]["output"] = next(at for at, tensor in enumerate(got) if tensor is pair.got)
        expected[pair.position]["limits"] = limits.model_dump(by_alias=False)
    return {
        "precision": benchmark.engine.precision(benchmark),
        "signless": benchmark.engine.signless_integers,
        "refuse-nan": not is_expected,
        "beyond-one-call": None,
        "outputs": [_entry(tensor, str(at)) for at, tensor in enumerate(got)],
        "expected": expected,
    }


def _entry(tensor: Tensor, stem: str) -> dict[str, Any]:
    return {
        "name": tensor.name,
        "dtype": tensor.dtype,
        "shape": tensor.shape,
        "file": tensor_files.name_for(stem, tensor),
    }


def _outputs(call: Call | None) -> list[Tensor]:
    return of_role("output", call.results()) if call else []
