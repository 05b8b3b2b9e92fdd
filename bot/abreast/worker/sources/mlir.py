"""`mlir = "model.mlir"`, text or bytecode: IREE compiles it as it is."""

import math
import mmap
import re
import zlib
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import numpy as np

from .. import weights
from ..job import Job
from ..protocol import TaskError
from ..tensors import DTYPES, Tensor, seeded

# Bytecode holds these attributes as text too.
_PARAMETER = re.compile(rb'\.parameter\.named<\s*(?:"([^"]*)"\s*::\s*)?"([^"]*)"[^>]*>\s*:\s*(tensor<[^>]*>|[!\w.]+)')
_TENSOR = re.compile(r"(?:tensor<)?((?:\d+x)*)(complex<f\d+>|\w+)(?:>|,.*|)")
_TORCH_TENSOR = re.compile(r"!torch\.v?tensor<\[([\d,]*)\],(complex<f\d+>|\w+)>")
_OTHER_NAMES = {"complex<f32>": "c64", "complex<f64>": "c128", "index": "i64"}
_FUNCTIONS = ("func.func", "util.func")
_SMALL_AND_FINITE = 0x37  # As a mask, for every kind of 8-bit float.


def files(job: Job) -> list[Path]:
    """In the order in which they are linked."""
    return [Path(part["mlir"]) for part in job.options["modules"] or [job.options]]


def example_inputs(job: Job) -> list[Tensor]:
    inputs = []
    for at, written in enumerate(_argument_types(job)):
        shape, dtype = _shaped(written) or ([], "")
        if dtype not in DTYPES:
            raise TaskError(f'Argument {at} is {written}, which has no one shape. Add `inputs = ["1x3xf32"]` for all.')
        inputs.append(seeded(dtype, shape, [job.options["seed"], at]))
    return inputs


def seed_weights(job: Job, out: Path) -> None:
    """An archive for each scope that the program reads and `weights` does not give."""
    wanted: dict[str, dict[str, str]] = {}
    for scope, name, written in (found for file in files(job) for found in _parameters(file)):
        wanted.setdefault(scope, {})[name] = written
    for scope in (scope for scope in job.options["weights"] if wanted and scope not in wanted):
        known = ", ".join(f'"{name}"' for name in wanted)
        raise TaskError(f'`weights` names the scope "{scope}", but the program reads from {known}. Correct the name.')
    missing = [scope for scope in wanted if scope not in job.options["weights"]]
    for scope in missing:
        made = {name: _seeded_weight(name, written, job.options["seed"]) for name, written in wanted[scope].items()}
        weights.write(made, weights.archive(out, scope))
    if missing:
        job.facts["seeded weights"] = ", ".join(f'"{scope}"' for scope in missing)


def _argument_types(job: Job) -> list[str]:
    from iree.compiler import ir

    module, _, name = (job.options["function"] or "").rpartition(".")
    parts = {part["name"]: Path(part["mlir"]) for part in job.options["modules"] or []}
    file = parts.get(module, files(job)[-1])
    try:
        parsed = ir.Module.parse(file.read_bytes(), ir.Context())
    except ir.MLIRError as error:
        raise TaskError(f"{file.name} is not valid MLIR: {str(error)[:500]}") from None
    public = {
        op.attributes["sym_name"].value: op.attributes["function_type"].value.inputs
        for op in (view.operation for view in parsed.body)
        if op.name in _FUNCTIONS and op.regions[0].blocks and _visibility(op) == "public"
    }
    name = job.options["function"] if job.options["function"] in public else name
    name = name or (next(iter(public)) if len(public) == 1 else "main")
    if name not in public:
        raise TaskError(f'{file.name} has no function "{name}". Set `function` to one of {", ".join(public)}.')
    return [str(kind) for kind in public[name]]


def _visibility(op: Any) -> str:
    return str(op.attributes["sym_visibility"].value) if "sym_visibility" in op.attributes else "public"


def _parameters(file: Path) -> Iterator[tuple[str, str, str]]:
    """Each one's scope, name and type."""
    if file.stat().st_size:
        with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
            for scope, name, written in _PARAMETER.findall(content):
                yield scope.decode(), name.decode(), written.decode()


def _shaped(written: str) -> tuple[list[int], str] | None:
    found = _TORCH_TENSOR.fullmatch(written) or _TENSOR.fullmatch(written)
    if found is None:
        return None
    return [int(size) for size in re.findall(r"\d+", found[1])], _OTHER_NAMES.get(found[2], found[2]).removeprefix("s")


def _seeded_weight(name: str, written: str, seed: int) -> Any:
    """Scaled so that deep layers neither overflow nor vanish. A weight's values follow from its name alone."""
    shape, dtype = _shaped(written) or ([], "")
    key, count = [seed, zlib.crc32(name.encode())], math.prod(shape)
    if dtype in DTYPES:
        reach = math.sqrt(3 / max(count // max(shape[0], 1), 1)) if len(shape) > 1 else None
        # A vector may be a variance, so it is positive.
        span = None if dtype[0] in "iu" else (-reach, reach) if reach else (0.5, 1.0)
        return np.frombuffer(seeded(dtype, shape, key, span).data, np.uint8)
    packed = re.fullmatch(r"u?i([124])|f(8)E\w+", dtype)
    if packed is None:
        raise TaskError(f'abreast cannot seed the weight "{name}", which is {written}. Give a file in `weights`.')
    noise = np.frombuffer(np.random.RandomState(key).bytes(math.ceil(count * int(packed[1] or 8) / 8)), np.uint8)
    return noise & _SMALL_AND_FINITE if packed[2] else noise
