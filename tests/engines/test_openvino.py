"""What the example plug-in promises beyond the contract."""

import subprocess
import sys

import pytest

from abreast.run.job import run_target
from abreast.run.request import RunRequest
from abreast.schema.errors import MachineError
from abreast.sides.checkout import Checkout
from abreast.sources.samples import Sample

pytestmark = pytest.mark.engines

GRAPH = """
<ir_version: 8, opset_import: ["" : 17]> main (float[N,64] x, float[64,64] w) => (float[N,64] y) { y = MatMul(x, w) }
"""
MODEL = Sample(('onnx = "model.onnx"', 'inputs = ["8x64xf32", "64x64xf32"]'), {"model.onnx": GRAPH})


def run(root, target):
    MODEL.write(root / "head/models/dense")
    (root / "head/abreast.toml").write_text(f'suites = ["models"]\n[targets.cpu]\nengine = "openvino"\n{target}')
    request = RunRequest("cpu", Checkout.at(root / "head"), root / "results.json", mode="validate")
    return {result.variant.get("variant"): result.head for result in run_target(request).benchmarks}


def test_facts_prove_each_option(tmp_path):
    variants = """
    variants.plain = {}
    variants.dynamic = { static-shapes = false }
    variants.half = { inference-precision = "bf16" }
    variants.wide = { threads = 2 }
    variants.flagged = { run-flags = ["a=b"] }
    """
    found = run(tmp_path, variants)

    plain = found["plain"]
    assert (plain.status, plain.checked.against) == ("passed", "reference")
    assert (plain.facts["threads"], plain.facts["layer precisions"]) == ("1", "f32")
    assert plain.facts["compiled shapes"] == "[8,64] [64,64]"
    assert plain.metrics["compile-time"].samples[0] > 0
    assert found["dynamic"].facts["compiled shapes"] == "[?,64] [64,64]"
    assert found["wide"].facts["threads"] == "2"
    assert "takes no `run-flags`" in found["flagged"].message
    has_bf16 = "bf16" in found["half"].facts["layer precisions"]
    assert found["half"].status == ("passed" if has_bf16 else "skipped")


def test_another_device_is_refused(tmp_path):
    with pytest.raises(MachineError, match='CPU only, and the target has device = "cuda"'):
        run(tmp_path, 'device = "cuda"')


def test_the_runtime_never_imports_the_telemetry(tmp_path):
    (tmp_path / "openvino_telemetry.py").write_text("raise SystemExit('It was imported.')")
    subprocess.run([sys.executable, "-c", "import abreast_openvino.worker.runtime"], cwd=tmp_path, check=True)


def test_an_engine_from_outside_that_can_profile_is_explained(tmp_path):
    Sample(('onnx = "model.onnx"', 'inputs = ["4096x64xf32", "64x64xf32"]'), MODEL.files).write(
        tmp_path / "models/dense"
    )
    (tmp_path / "abreast.toml").write_text('suites = ["models"]\n[targets.cpu]\nengine = "openvino"\n')
    request = RunRequest("cpu", Checkout.at(tmp_path), tmp_path / "results.json", mode="validate", explain="all")
    [result] = run_target(request).benchmarks
    assert "MatMul" in [part.operation for part in result.explanation.profile.parts]
