import re
from dataclasses import dataclass
from typing import Any

from abreast.worker import Artifact, Context, Task, TaskError, tensors

_TENSOR = re.compile(r"(?:tensor<)?((?:\d+x)*)(complex<f\d+>|\w+)(?:>|,.*|)")
_TORCH_TENSOR = re.compile(r"!torch\.v?tensor<\[([\d,]*)\],(complex<f\d+>|\w+)>")
_OTHER_NAMES = {"complex<f32>": "c64", "complex<f64>": "c128", "index": "i64"}
_FUNCTIONS = ("func.func", "util.func")


@dataclass(frozen=True)
class ExampleInputs(Task[None]):
    file: Artifact
    function: str  # With or without its module's name. If empty, the only one or "main".
    seed: int

    def run(self, context: Context) -> None:
        inputs = []
        for position, written in enumerate(self._argument_types()):
            shape, dtype = shape_and_dtype(written)
            if dtype not in tensors.DTYPES:
                raise TaskError(
                    f'Argument {position} is {written}, which has no one shape. Add `inputs = ["1x3xf32"]` for all.'
                )
            inputs.append(tensors.seeded(dtype, shape, [self.seed, position]))
        tensors.save(inputs, context.out / tensors.FILE)

    def _argument_types(self) -> list[str]:
        from iree.compiler import ir

        file = self.file.path
        try:
            parsed = ir.Module.parse(file.read_bytes(), ir.Context())
        except ir.MLIRError as error:
            raise TaskError(f"{file.name} is not valid MLIR: {str(error)[:500]}") from None
        public = {}
        for view in parsed.body:
            if _is_public_function(view.operation):
                attributes = view.operation.attributes
                public[attributes["sym_name"].value] = attributes["function_type"].value.inputs
        name = self.function
        if name not in public:
            name = name.rpartition(".")[2]
        if not name:
            name = next(iter(public)) if len(public) == 1 else "main"
        if name not in public:
            raise TaskError(f'{file.name} has no function "{name}". Set `function` to one of {", ".join(public)}.')
        return [str(kind) for kind in public[name]]


def _is_public_function(operation: Any) -> bool:
    if operation.name not in _FUNCTIONS or not operation.regions[0].blocks:
        return False
    return "sym_visibility" not in operation.attributes or operation.attributes["sym_visibility"].value == "public"


def shape_and_dtype(written: str) -> tuple[list[int], str]:
    """Of an MLIR type. The dtype is empty if it has no one shape."""
    found = _TORCH_TENSOR.fullmatch(written) or _TENSOR.fullmatch(written)
    if found is None:
        return [], ""
    shape = [int(size) for size in re.findall(r"\d+", found[1])]
    return shape, _OTHER_NAMES.get(found[2], found[2]).removeprefix("s")
