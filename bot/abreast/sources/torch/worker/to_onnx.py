"""PyTorch → ONNX."""

from pathlib import Path
from typing import Any

import torch

from abreast.sources.torch.worker.flat import Flat


def export(module: Any, inputs: tuple[Any, ...], file: Path) -> list[str]:
    """Gives the names of the outputs."""
    names: list[str] = []
    with torch.no_grad():
        program = torch.onnx.export(Flat(module, names), inputs, dynamo=True, verbose=False)
    # Stack traces hold the checkout's path, which would make the same model differ between the sides.
    for node in program.model.graph.all_nodes():
        node.metadata_props.clear()
    program.save(file, external_data=True)
    return names
