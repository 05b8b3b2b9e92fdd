"""Every engine keeps the contract. On the sources that need an export or a compile, that takes long."""

import pytest

from abreast.contract import EngineContract


class TestCommand(EngineContract):
    engine = "command"


@pytest.mark.engines
@pytest.mark.slow
class TestOnnxRuntime(EngineContract):
    engine = "onnxruntime"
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
    options = ('compile-flags = ["--iree-llvmcpu-target-cpu=generic"]',)


@pytest.mark.engines
@pytest.mark.slow
class TestTorch(EngineContract):
    engine = "torch"
    options = ('compiler = "trace"',)
