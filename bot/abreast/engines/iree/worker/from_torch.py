"""PyTorch → MLIR and a parameter archive, through the importer that ships with IREE's compiler."""

from pathlib import Path
from typing import Any

import torch
from iree.compiler import ir
from iree.compiler.extras.fx_importer import FxImporter, FxImporterHooks
from torch.export.graph_signature import OutputKind

from abreast.engines.iree.worker import weights
from abreast.sources.torch.worker.graphs import Graph, graphs_of, output_names

aten = torch.ops.aten

_ELEMENT_TYPES = {
    **{getattr(torch, f"float{bits}"): f"f{bits}" for bits in (16, 32, 64)},
    **{getattr(torch, f"int{bits}"): f"i{bits}" for bits in (8, 16, 32, 64)},
    torch.bfloat16: "bf16",
    torch.uint8: "i8",
}


def export(module: Any, inputs: tuple[Any, ...], mlir: Path, inline: bool) -> list[str]:
    """Gives the names of the outputs."""
    graphs, outside = graphs_of(module, inputs), OutsideWeights()
    importer = FxImporter(context=ir.Context(), hooks=None if inline else outside)
    for name, graph in graphs.items():
        importer.import_frozen_program(outside.of(exported(graph)), func_name=name)
    # Text, because an older compiler cannot read a newer one's bytecode.
    with mlir.open("wb") as file:
        importer.module.operation.print(file=file, binary=True)
    if outside.buffers:
        weights.write(outside.buffers, weights.archive(mlir.parent))
    return output_names(graphs, inputs)


def exported(graph: Graph) -> Any:
    for part in graph.module.modules():
        part._non_persistent_buffers_set.clear()  # The importer finds buffers through the state dict alone.
    torch.backends.mkldnn.enabled = False  # Else recurrent layers become operators that only oneDNN has.
    with torch.no_grad():
        program = torch.export.export(graph.flat(), graph.inputs, dynamic_shapes=graph.dynamic_shapes())
        program = program.run_decompositions(_decompositions())
    _drop_mutations(program)
    return program


class OutsideWeights(FxImporterHooks):  # type: ignore[misc]
    """Turns each large tensor into a named parameter."""

    def __init__(self) -> None:
        self.buffers: dict[str, Any] = {}

    def of(self, program: Any) -> Any:
        """Gives the program back, which is the next to be imported. The programs of one module share their weights."""
        self._state = {**program.constants, **program.state_dict}  # An id means nothing once its object is gone.
        # An export numbers the constants that it makes, so only the model's own names hold for another program.
        own = {name: f"{len(self.buffers)}.{name}" if self.buffers else name for name in program.constants}
        self._names = {id(value): own.get(name, name).removeprefix("module.") for name, value in self._state.items()}
        return program

    def resolve_literal(self, gni: Any, literal: Any, info: Any = None) -> Any:
        name = self._names.get(id(literal))
        if name is None or literal.numel() < weights.FEWEST_ELEMENTS or literal.dtype not in _ELEMENT_TYPES:
            return None
        kind = ir.Type.parse(f"tensor<{'x'.join([*map(str, literal.shape), _ELEMENT_TYPES[literal.dtype]])}>")
        symbol = f"weights.{name}"
        if name not in self.buffers:
            self.buffers[name] = literal.detach().contiguous().reshape(-1).view(torch.uint8).numpy()
            value = f'#stream.parameter.named<"{weights.SCOPE}"::{ir.StringAttr.get(name)}> : {kind}'
            attributes = {
                "sym_name": ir.StringAttr.get(symbol),
                "sym_visibility": ir.StringAttr.get("private"),
                "type": ir.TypeAttr.get(kind),
                "initial_value": ir.Attribute.parse(value),
            }
            with ir.InsertionPoint(ir.InsertionPoint.current.block.owner):
                ir.Operation.create("util.global", attributes=attributes)
        loaded = ir.Operation.create(
            "util.global.load", [kind], attributes={"global": ir.FlatSymbolRefAttr.get(symbol)}
        )
        wanted = gni._cc.tensor_to_vtensor_type(literal)
        return ir.Operation.create("torch_c.from_builtin_tensor", [wanted], [loaded.result]).result


def _drop_mutations(program: Any) -> None:
    """Export returns each input or buffer that a call changes as one more output, which the reference lacks."""
    output = program.graph.output_node()
    returned = zip(output.args[0], program.graph_signature.output_specs, strict=True)
    output.args = (tuple(value for value, spec in returned if spec.kind == OutputKind.USER_OUTPUT),)


def _decompositions() -> dict[Any, Any]:
    table = dict(torch.export.default_decompositions().materialize())
    for kept in (aten.scaled_dot_product_attention.default, aten.squeeze.dim):
        table.pop(kept, None)
    table |= torch._decomp.get_decompositions(
        [aten._native_batch_norm_legit_no_training, aten._native_batch_norm_legit]
    )
    table[aten.squeeze.dims] = _squeeze_each
    return table


def _squeeze_each(value: Any, dims: list[int]) -> Any:
    for dim in sorted((dim % max(value.dim(), 1) for dim in dims), reverse=True):
        value = aten.squeeze.dim(value, dim)
    return value
