import pytest

from abreast.doctor.self_test import Bench, check_the_clock, check_verdicts
from abreast.schema.settings.config import read_config
from tests.support import config, write

pytestmark = [pytest.mark.engines, pytest.mark.slow]

# A runtime whose call only starts the work, and whose outputs wait for it.
HASTY = """
import threading, time, onnxruntime
run, read = onnxruntime.InferenceSession.run_with_iobinding, onnxruntime.IOBinding.get_outputs_as_ortvaluevector
def start(session, binding):
    binding.worker = threading.Timer(0.2, run, (session, binding))
    binding.worker.start()
onnxruntime.InferenceSession.run_with_iobinding = start
onnxruntime.IOBinding.get_outputs_as_ortvaluevector = lambda binding: binding.worker.join() or read(binding)
"""
# One with a clock of its own, on which a call takes a millisecond for each product.
STEADY = """
import time, onnxruntime
run = onnxruntime.InferenceSession.run_with_iobinding
time.spent = 0
time.perf_counter_ns = time.process_time_ns = lambda: time.spent
def timed(session, binding):
    time.spent += open(session._model_path, "rb").read().count(b"MatMul") * 10**6
    time.sleep(0.02)
    run(session, binding)
onnxruntime.InferenceSession.run_with_iobinding = timed
"""


def bench(tmp_path, runtime):
    root = write(tmp_path / "repository", config("onnxruntime") | {"sitecustomize.py": runtime})
    return Bench(read_config(root / "abreast.toml"), "cpu", root, tmp_path)


def test_a_sound_runtime_passes_every_part(tmp_path):
    sound = bench(tmp_path, STEADY)
    findings = [*check_verdicts(sound), check_the_clock(sound)]
    assert [finding.level for finding in findings] == ["ok"] * 4, findings


def test_a_runtime_that_does_not_wait_for_its_device_fails(tmp_path):
    finding = check_the_clock(bench(tmp_path, HASTY))
    assert finding.level == "error" and "does not wait" in finding.text
