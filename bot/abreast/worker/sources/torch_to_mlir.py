"""PyTorch → MLIR, through the importer that ships with IREE's compiler."""

from pathlib import Path
from typing import Any

import torch
from iree.compiler import ir
from iree.compiler.extras.fx_importer import FxImporter

from . import MLIR_FILE
from .torch_flat import Flat

aten = torch.ops.aten


def export(module: Any, inputs: tuple[Any, ...], out: Path) -> None:
    for part in module.modules():
        part._non_persistent_buffers_set.clear()  # The importer finds buffers through the state dict alone.
    torch.backends.mkldnn.enabled = False  # Else recurrent layers become operators that only oneDNN has.
    with torch.no_grad():
        program = torch.export.export(Flat(module), inputs).run_decompositions(_decompositions())
    importer = FxImporter(context=ir.Context())
    importer.import_frozen_program(program)
    # Text, because an older compiler cannot read a newer one's bytecode.
    with (out / MLIR_FILE).open("wb") as file:
        importer.module.operation.print(file=file, binary=True)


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
