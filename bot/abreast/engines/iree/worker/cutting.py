"""Listing the tensors of an MLIR function, and cutting it at some of them."""

from collections.abc import Iterator, Sequence
from pathlib import Path
from typing import Any

from iree.compiler import ir

from abreast.engines.iree.worker import locations
from abreast.worker import TaskError
from abreast.worker.nodes import Node

_FUNCTIONS = ("func.func", "util.func")
_TENSORS = ("tensor<", "!torch.vtensor<")


class Function:
    def __init__(self, file: Path, name: str | None) -> None:
        self._context = ir.Context()
        self._module = ir.Module.parseFile(str(file), self._context)
        self._function = _entry(self._module, name)
        blocks = self._function.regions[0].blocks
        if len(blocks) > 1:
            raise TaskError("The function has branches, so it cannot be cut.")
        self._block = blocks[0]
        self._values: dict[str, Any] = {}  # By key.
        self.nodes = self._listed()

    def _listed(self) -> list[Node]:
        *operations, last = [view.operation for view in self._block.operations]
        nodes, made_from = [], {}  # For each value that depends on an input: the keys of its nearest nodes.
        for position, argument in enumerate(self._block.arguments):
            nodes.append(Node(f"input {position}", "", "input", is_input=True))
            self._values[nodes[-1].key], made_from[argument] = argument, (nodes[-1].key,)
        # The importer makes several operations of some nodes. The last gives the node's value.
        final = {_names(operation)[0]: operation for operation in operations if _gives_a_tensor(operation)}
        for operation in operations:
            inputs = tuple(dict.fromkeys(key for value in _read_by(operation) for key in made_from.get(value, ())))
            key, layer = _names(operation)
            if inputs and final.get(key) == operation:
                result = self._values[key] = operation.results[0]
                name = operation.name.removeprefix("torch.")
                nodes.append(Node(key, layer, name, inputs, is_output=result in list(last.operands)))
                inputs = (key,)
            made_from |= dict.fromkeys(operation.results, inputs)
        return nodes

    def save_cut(self, outputs: Sequence[str], inputs: Sequence[str] | None, file: Path) -> None:
        """It changes the function, so it is called once."""
        with self._context, ir.Location.unknown():
            last = list(self._block.operations)[-1].operation
            with ir.InsertionPoint(last):
                ir.Operation.create(last.name, operands=[self._values[key] for key in outputs])
            results = [self._values[key].type for key in outputs]
            last.erase()
            if inputs is None:
                self._erase_unused()
            else:
                self._take(inputs)
            arguments = [argument.type for argument in self._block.arguments]
            self._function.attributes["function_type"] = ir.TypeAttr.get(ir.FunctionType.get(arguments, results))
            for stale in ("arg_attrs", "res_attrs", "tied_operands"):
                if stale in self._function.attributes:
                    del self._function.attributes[stale]
            self._erase_unused_globals()
        with file.open("wb") as stream:
            self._module.operation.print(file=stream, binary=True)

    def _take(self, inputs: Sequence[str]) -> None:
        count = len(self._block.arguments)
        for key in inputs:
            value = self._values[key]
            value.replace_all_uses_with(self._block.add_argument(value.type, ir.Location.unknown()))
        self._erase_unused()
        for _ in range(count):
            if list(self._block.arguments[0].uses):
                raise TaskError("The piece needs a second result of a node, so it cannot stand alone.")
            self._block.erase_argument(0)

    def _erase_unused(self) -> None:
        for view in reversed(list(self._block.operations)[:-1]):
            results = list(view.operation.results)
            if results and not any(list(result.uses) for result in results):
                view.operation.erase()

    def _erase_unused_globals(self) -> None:
        """Only the importers' weights, which nothing but the function reads."""
        loads = (view.operation for view in self._block.operations if view.operation.name == "util.global.load")
        used = {load.attributes["global"].value for load in loads}
        for view in list(self._module.body.operations):
            name = view.operation.attributes["sym_name"].value if view.operation.name == "util.global" else ""
            if name.startswith("weights.") and name not in used:
                view.operation.erase()


def _entry(module: Any, name: str | None) -> Any:
    functions = [view.operation for view in module.body.operations if view.operation.name in _FUNCTIONS]
    named = {function.attributes["sym_name"].value: function for function in functions}
    if len(functions) == 1:
        return functions[0]
    if (wanted := (name or "main").rpartition(".")[2]) not in named:
        raise TaskError(f'The MLIR has no function "{wanted}" to cut.')
    return named[wanted]


def _names(operation: Any) -> tuple[str, str]:
    """Its key and its layer."""
    text = str(operation.location)
    if named := locations.named_in(text):
        return locations.key(*named), named[0]
    return (locations.line_in(text),) * 2


def _gives_a_tensor(operation: Any) -> bool:
    return len(operation.results) > 0 and str(operation.results[0].type).startswith(_TENSORS)


def _read_by(operation: Any) -> Iterator[Any]:
    yield from operation.operands
    for region in operation.regions:
        for block in region.blocks:
            for inner in block.operations:
                yield from _read_by(inner.operation)
