import json
from types import SimpleNamespace
from unittest import mock

import pytest

from abreast.run.preparation import MissingDeviceError
from abreast.worker import Context, TaskError
from tests.support import assert_matches, benchmark, by_name, config, model, run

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


def test_the_model_that_probes_a_device_runs_and_names_no_provider_as_the_hardware():
    from abreast.engines.onnxruntime.worker.tasks import Probe

    assert Probe("cpu", ()).run(Context(None, None)) == ""


@pytest.fixture
def cuda(monkeypatch):
    """A stand-in for onnxruntime-gpu, whose provider loads only after `preload_dlls`."""
    from abreast.engines.onnxruntime.worker import runtime

    ort, binding = mock.MagicMock(SessionOptions=runtime.ort.SessionOptions), mock.MagicMock()
    ort.get_available_providers.return_value = ["CUDAExecutionProvider"]

    def open_model(_model, _options, provider):
        if not ort.preload_dlls.called or ort.is_broken is True:
            raise RuntimeError("fallback to CPU EP has been explicitly disabled")
        session = mock.MagicMock(**{"io_binding.return_value": binding, "get_inputs.return_value": []})
        session.get_providers.return_value, session.get_provider_options.return_value = [provider[0]], dict([provider])
        session.get_outputs.return_value = [SimpleNamespace(name="y", type="tensor(float)")]
        return session

    monkeypatch.setattr(runtime, "ort", ort)
    monkeypatch.setattr(runtime, "open_model", open_model)
    monkeypatch.setattr("abreast.sources.onnx.worker.session._values", lambda *_: {})
    return SimpleNamespace(ort=ort, binding=binding, probe=runtime.probe)


@pytest.mark.parametrize(("flags", "tf32", "precision"), [([], "0", "fp32"), (["use_tf32=1"], "1", "fp16")])
def test_cuda_finds_pips_libraries_keeps_outputs_on_its_own_gpu_and_has_no_tf32_unasked(
    tmp_path, cuda, flags, tf32, precision
):
    keys = f'device = "cuda"\nrun-flags = {json.dumps(["device_id=1", *flags])}'
    found = benchmark(tmp_path, 'onnx = "m.onnx"', config("onnxruntime", keys)["abreast.toml"])
    context = Context(tmp_path, tmp_path)
    found.engine.probe(found).work.run(context)
    assert (context.facts["use_tf32"], found.engine.precision(found)) == (tf32, precision)
    cuda.binding.bind_output.assert_called_once_with("y", "cuda", 1)


def test_a_provider_that_does_not_load_is_not_blamed_on_the_model(tmp_path, cuda):
    cuda.ort.is_broken = True
    with pytest.raises(TaskError, match=r"did not load.*onnxruntime-gpu\[cuda,cudnn\]\.$"):
        cuda.probe("cuda", (), Context(tmp_path, tmp_path))
