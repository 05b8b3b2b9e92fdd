import pytest

from tests.support import config, heads, model, onnx_of, passed, run

pytestmark = pytest.mark.engines

FLAGS = """
onnx = "m.onnx"
[cases]
taken.run-flags = ["graph_optimization_level=ORT_DISABLE_ALL", "--enable_mem_pattern=false"]
strict.run-flags = ["session.disable_cpu_ep_fallback=1"]
unknown.run-flags = ["graph_optimisation_level=0"]
wrong.run-flags = ["graph_optimization_level=none"]
"""


def test_run_flags_set_the_sessions_options(tmp_path):
    files = model("m", FLAGS, m_onnx=onnx_of("g (float[2] x) => (float[2] y) { y = Relu(x) }"))
    found = heads(run(tmp_path, files, engine="onnxruntime", mode="validate"))
    facts = passed(found["m/taken"]).facts
    assert facts["graph_optimization_level"].endswith("ORT_DISABLE_ALL")
    assert facts["enable_mem_pattern"] == "False"
    assert "disable" in found["m/strict"].message
    assert "no attribute of SessionOptions" in found["m/unknown"].message
    assert "Choose from ORT_DISABLE_ALL" in found["m/wrong"].message


@pytest.mark.slow
@pytest.mark.needs("tcmalloc")
def test_the_batch_size_and_the_allocator_reach_onnx_runtime(tmp_path):
    target = 'models = ["convnet"]\nbatch-size = 2\nallocator = "tcmalloc"'
    (outcome,) = heads(run(tmp_path, config("onnxruntime", target, suite="abreast:smoke"), mode="validate")).values()
    assert passed(outcome).facts["allocator"].startswith("libtcmalloc")
    assert (outcome.facts["inputs"], outcome.checked.compared) == ("2x3x32x32xf32", 1)
