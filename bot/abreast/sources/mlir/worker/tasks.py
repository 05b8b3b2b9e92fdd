import mmap
import re
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abreast.sources.mlir.worker.type_names import shape_and_dtype
from abreast.worker import Artifact, Context, Task, TaskError
from abreast.worker.declared import Declared
from abreast.worker.tensors import DTYPES

_FUNCTIONS = ("func.func", "util.func")
_NAME_ATTRIBUTES = ("iree.abi.name", "ml_program.identifier", "jax.arg_info", "onnx.name")
_BYTECODE = b"ML\xefR"
_STORES = ("global.store", "global_store")  # Within the names of several dialects' operations, in bytecode too.


@dataclass(frozen=True)
class Arguments:
    declared: tuple[Declared, ...] | None = None
    problem: str = ""
    """Why they cannot be told."""


@dataclass(frozen=True)
class ReadArguments(Task[Arguments]):
    file: Artifact
    function: str  # With or without its module's name. If empty, the only one or "main".

    def run(self, context: Context) -> Arguments:
        source = self.file.path.read_bytes()
        try:
            module = _parse(source, self.file.path.name)
            function = self._entry(module)
        except TaskError as error:
            return Arguments(problem=str(error))
        lines = [] if source.startswith(_BYTECODE) else source.split(b"\n")
        arguments = function.regions[0].blocks[0].arguments
        names = [_name(function, argument, lines) for argument in arguments]
        if len(set(names)) < len(names):
            names = [f"arg{position}" for position in range(len(names))]
        return Arguments(tuple(_declared(name, str(one.type)) for name, one in zip(names, arguments, strict=True)))

    def _entry(self, module: Any) -> Any:
        public = {}
        for view in module.body:
            if _is_public_function(view.operation):
                public[view.operation.attributes["sym_name"].value] = view.operation
        name = self.function
        if name not in public:
            name = name.rpartition(".")[2]
        if not name:
            name = next(iter(public)) if len(public) == 1 else "main"
        if name not in public:
            raise TaskError(
                f'{self.file.path.name} has no function "{name}". Set `function` to one of {", ".join(public)}.'
            )
        return public[name]


@dataclass(frozen=True)
class StoresToGlobals(Task[bool]):
    """For a file that `mentions_a_store`: whether there is one outside its initializers. In doubt, there is."""

    file: Artifact

    def run(self, context: Context) -> bool:
        try:
            module = _parse(self.file.path.read_bytes(), self.file.path.name)
        except (ImportError, TaskError):
            return True
        return _stores(module.operation)


def mentions_a_store(file: Path) -> bool:
    if not file.is_file() or not file.stat().st_size:
        return False
    with file.open("rb") as stream, mmap.mmap(stream.fileno(), 0, access=mmap.ACCESS_READ) as content:
        return any(content.find(word.encode()) >= 0 for word in _STORES)


def _stores(operation: Any) -> bool:
    if any(word in operation.name for word in _STORES):
        return True
    if operation.name == "util.initializer":
        return False
    for region in operation.regions:
        for block in region.blocks:
            if any(_stores(view.operation) for view in block.operations):
                return True
    return False


def _parse(source: bytes, name: str) -> Any:
    from iree.compiler import ir

    try:
        return ir.Module.parse(source, ir.Context())
    except ir.MLIRError as error:
        raise TaskError(f"{name} is not valid MLIR: {str(error)[:500]}") from None


def _is_public_function(operation: Any) -> bool:
    if operation.name not in _FUNCTIONS or not operation.regions[0].blocks:
        return False
    return "sym_visibility" not in operation.attributes or operation.attributes["sym_visibility"].value == "public"


def _name(function: Any, argument: Any, lines: list[bytes]) -> str:
    """From an attribute, else from a named location, else as the text has it after `%`."""
    position = argument.arg_number
    if "arg_attrs" in function.attributes:
        attributes = function.attributes["arg_attrs"][position]
        for key in _NAME_ATTRIBUTES:
            if key in attributes:
                return str(attributes[key].value)
    location = str(argument.location)
    if named := re.fullmatch(r'loc\("([^"]+)"\)', location):
        return named[1]
    if place := re.fullmatch(r'loc\("-":(\d+):(\d+)\)', location):  # The parser drops the name, but tells its place.
        line = b"".join(lines[int(place[1]) - 1 : int(place[1])])
        if written := re.match(rb"%([\w$.-]+)", line[int(place[2]) - 1 :]):
            return written[1].decode()
    return f"arg{position}"


def _declared(name: str, written: str) -> Declared:
    shape, dtype = shape_and_dtype(written)
    return Declared(name, written, dtype if dtype in DTYPES else "", shape)
