"""One module for each way to give a model, named after its key in `model.toml`.

A source has `example_inputs(job)`, for a model that lists no inputs, and whichever of these it can offer:
`reference(job, inputs)`, `to_mlir(job, inputs, out)`, `to_onnx(job, inputs, out)`, and `build(job)` for PyTorch.
"""

MLIR_FILE = "model.mlir"
ONNX_FILE = "model.onnx"
