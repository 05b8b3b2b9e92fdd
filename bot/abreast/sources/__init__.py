"""The ways to give a model. Each has a folder."""

from abreast.api import Source
from abreast.sources.command.source import CommandSource
from abreast.sources.huggingface.source import HuggingFaceSource
from abreast.sources.mlir.source import MlirSource, ModulesSource
from abreast.sources.onnx.source import OnnxSource
from abreast.sources.operator.source import OperatorSource
from abreast.sources.torch.source import TorchSource
from abreast.sources.torchbench.source import TorchBenchSource

_KINDS = (
    TorchSource,
    HuggingFaceSource,
    OnnxSource,
    MlirSource,
    ModulesSource,
    OperatorSource,
    TorchBenchSource,
    CommandSource,
)

SOURCES: dict[str, Source] = {kind.key: kind() for kind in _KINDS}
"""By their keys in model.toml."""

WORKERS = tuple(
    f"{__name__}.{name}.worker" for name in ("torch", "huggingface", "onnx", "mlir", "operator", "torchbench")
)
