"""The files of a failed or slower benchmark, and a script that runs it with ONNX Runtime alone."""

import shlex
import shutil
from pathlib import Path

from abreast.api import Failure, OnnxProgram
from abreast.api.benchmark import AnyBenchmark
from abreast.api.kit import MAX_KEPT_BYTES
from abreast.engines.onnxruntime.flags import flags_of
from abreast.sources.onnx.source import OnnxSource
from abreast.worker import tensor_files, tensors

_SCRIPT = Path(__file__).parent / "worker" / "run_model.py"
_CALLS_TO_TIME = 50


def lines(benchmark: AnyBenchmark, failure: Failure[OnnxProgram], out: Path) -> list[str]:
    """There are none for a sequence, or for a type that numpy lacks, since the script could not pass those."""
    inputs = tensors.load(failure.inputs.path) if failure.inputs else []
    files = [tensor_files.name_for(f"input-{position}", tensor) for position, tensor in enumerate(inputs)]
    if any(tensor.item is not None for tensor in inputs) or any(".bin" in file for file in (*files, *failure.outputs)):
        return []
    shutil.copyfile(_SCRIPT, out / _SCRIPT.name)
    words = ["python3", _SCRIPT.name, _kept_model(failure.program.file.path, out)]
    words += [f"--provider={failure.facts.get('provider', 'CPUExecutionProvider')}"]
    words += [f"--threads={benchmark.variant.threads}"]
    words += [f"--set={flag.lstrip('-')}" for flag in flags_of(benchmark)]
    for position, tensor in enumerate(inputs):
        words.append(f"--input={tensor.name}={tensor_files.write(tensor, out, f'input-{position}')}")
    if failure.outputs:
        words.append("--save=got")
    elif failure.stage == "measure":
        words.append(f"--calls={_CALLS_TO_TIME}")
    return [shlex.join(words)]


def _kept_model(file: Path, out: Path) -> str:
    """Its external data must keep its name, and its place beside it."""
    names = [file.name, *OnnxSource().beside(file)]
    if sum((file.parent / name).stat().st_size for name in names) > MAX_KEPT_BYTES:
        return str(file)
    for name in names:
        (out / "model" / name).parent.mkdir(parents=True, exist_ok=True)
        shutil.copyfile(file.parent / name, out / "model" / name)
    return f"model/{file.name}"
