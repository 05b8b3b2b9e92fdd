import pytest

from abreast.run.preparation import MissingDeviceError
from tests.support import assert_matches, by_name, config, model, run

pytestmark = pytest.mark.engines


def has_onnx_provider(device):
    import onnxruntime

    names = {"cuda": ("CUDA",), "rocm": ("MIGraphX", "ROCM")}[device]
    return any(provider.startswith(names) for provider in onnxruntime.get_available_providers())


@pytest.mark.parametrize("device", ["cuda", "rocm"])
def test_a_model_on_a_gpu_matches_the_cpu_provider(tmp_path, device):
    if not has_onnx_provider(device):
        pytest.skip(f"This onnxruntime has no provider for {device}.")
    files = config("onnxruntime", f'device = "{device}"', suite="abreast:smoke")
    result = by_name(run(tmp_path, files, mode="validate", models=["mlp-onnx"]))["mlp-onnx"]
    assert_matches(result)
    assert result.head.facts["provider"] != "CPUExecutionProvider"


@pytest.mark.parametrize(("device", "package"), [("cuda", "onnxruntime-gpu"), ("rocm", "onnxruntime-migraphx")])
def test_a_missing_provider_fails_at_once_and_says_what_to_install(tmp_path, device, package):
    if has_onnx_provider(device):
        pytest.skip(f"This onnxruntime has a provider for {device}.")
    files = config("onnxruntime", f'device = "{device}"') | model("m", 'onnx = "m.onnx"', m_onnx="not even a model")
    with pytest.raises(MissingDeviceError, match=f"Install {package}"):
        run(tmp_path, files, mode="validate")


def test_the_model_that_probes_a_device_runs():
    from abreast.engines.onnxruntime.worker.tasks import Probe
    from abreast.worker import Context

    assert Probe("cpu", ()).run(Context(None, None)) == "CPUExecutionProvider"
