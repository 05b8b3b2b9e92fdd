"""Every engine keeps the contract. Exports take long, so one engine stands for all on a PyTorch source."""

import pytest

from abreast.contract import EngineContract


class TestCommand(EngineContract):
    engine = "command"


@pytest.mark.engines
@pytest.mark.slow
class TestOnnxRuntime(EngineContract):
    engine = "onnxruntime"
    sources = ("onnx",)
    options = ('run-flags = ["graph_optimization_level=ORT_DISABLE_ALL"]',)


@pytest.mark.engines
@pytest.mark.slow
class TestOpenVino(EngineContract):
    engine = "openvino"
    options = ("static-shapes = false",)


@pytest.mark.engines
@pytest.mark.slow
class TestIree(EngineContract):
    engine = "iree"
    sources = ("mlir",)
    options = ('compile-flags = ["--iree-llvmcpu-target-cpu=generic"]',)


@pytest.mark.engines
@pytest.mark.slow
class TestTorch(EngineContract):
    engine = "torch"
    options = ('compiler = "trace"',)
