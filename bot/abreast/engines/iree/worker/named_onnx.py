"""An ONNX model as MLIR with the names of its layers. IREE's importer keeps them, and does not print them."""

from pathlib import Path
from typing import Any
from unittest import mock

from iree.compiler.tools.import_onnx import __main__ as importer

from abreast.engines.iree.worker import locations
from abreast.engines.iree.worker.tasks import onnx_flags
from abreast.sources.onnx.worker.layers import layers_of


def export(file: Path, mlir: Path, inline: bool) -> None:
    arguments = importer.parse_arguments([str(file), *onnx_flags(inline), "--no-save-params", "-o", str(mlir)])
    model = importer.load_onnx_model(arguments)
    for position, (node, layer) in enumerate(zip(model.graph.node, layers_of(model.graph), strict=True)):
        node.name = locations.name(layer, str(position))
    modules: list[Any] = []
    create_module = importer.onnx_importer.ModelInfo.create_module

    def noted(*args: Any, **kwargs: Any) -> Any:
        modules.append(create_module(*args, **kwargs))
        return modules[-1]

    with (
        mock.patch.object(importer, "load_onnx_model", return_value=model),
        mock.patch.object(importer.onnx_importer.ModelInfo, "create_module", noted),
    ):
        importer.main(arguments)
    locations.write(modules[0].operation, mlir)
