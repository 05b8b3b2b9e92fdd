"""A PyTorch model's exported graph by the names of its layers: as MLIR, and as the values that PyTorch computes."""

from collections.abc import Collection
from pathlib import Path
from typing import Any
from unittest import mock

import torch
from iree.compiler import ir
from iree.compiler.extras import fx_importer

from abreast.engines.iree.worker import from_torch, locations
from abreast.sources.torch.worker import values as torch_values
from abreast.sources.torch.worker.flat import layer_named
from abreast.sources.torch.worker.graphs import Graph, graphs_of
from abreast.worker import Tensor


def export(module: Any, inputs: tuple[Any, ...], mlir: Path, inline: bool) -> None:
    context, outside = ir.Context(), from_torch.OutsideWeights()

    def location(_cache: Any, node: Any) -> Any:
        return ir.Location.name(locations.name(_layer_of(node, module), node.name), context=context)

    importer = fx_importer.FxImporter(context=context, hooks=None if inline else outside)
    with mock.patch.object(fx_importer.ContextCache, "get_node_location", location):
        for name, graph in graphs_of(module, inputs).items():
            importer.import_frozen_program(outside.of(from_torch.exported(graph)), func_name=name)
    locations.write(importer.module.operation, mlir)


def values(module: Any, inputs: tuple[Any, ...], keys: Collection[str]) -> list[Tensor]:
    """Of a node with several results, it is the first."""
    program = from_torch.exported(Graph(module, inputs))
    found = [torch_values.from_torch(value, f"input {position}") for position, value in enumerate(inputs)]

    class Recorder(torch.fx.Interpreter):  # type: ignore[misc]
        def run_node(self, node: Any) -> Any:
            result = super().run_node(node)
            if (key := locations.key(_layer_of(node, module), node.name)) in keys:
                found.append(torch_values.from_torch(result[0] if isinstance(result, tuple | list) else result, key))
            return result

    state, given = {**program.constants, **program.state_dict}, iter(inputs)
    arguments = [state[spec.target] if spec.target else next(given) for spec in program.graph_signature.input_specs]
    with torch.no_grad():
        Recorder(program.graph_module).run(*arguments)
    return [tensor for tensor in found if tensor.name in keys]


def _layer_of(node: Any, module: Any) -> str:
    paths = [path for path, _ in node.meta.get("nn_module_stack", {}).values()]
    return layer_named(paths[-1], module) if paths else ""
