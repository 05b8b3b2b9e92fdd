"""The contract fails an engine that has a fault, in the test for that fault."""

import os
import re
import subprocess
import sys

import pytest

pytestmark = [pytest.mark.engines, pytest.mark.slow]

# A right engine on ONNX's reference evaluator, with a line to replace for each fault.
ENGINE = """
from abreast.api import Engine, EngineOptions, OnnxProgram, Requirement, Step
from toy.worker import Compile, Load

class Options(EngineOptions):
    level: int = 0

class Toy(Engine):
    name = "toy"
    accepts = (OnnxProgram,)
    Options = Options
    requires = (Requirement("numpy", "numpy"), Requirement("onnx", "onnx"))
    workers = ("toy.worker",)

    def compile(self, benchmark, program):
        return Step(Compile(str(program.file.path), program.file.digest), cacheable=True)

    def load(self, benchmark, program, inputs):
        return Step(Load(program.compiled, inputs, benchmark.settings.level), cacheable=True)
"""
WORKER = """
import shutil
from dataclasses import dataclass
from abreast.worker import Artifact, Loader, Session, Task, Tensor, tensors

@dataclass(frozen=True)
class Compile(Task[dict[str, float]]):
    path: str
    digest: str

    def run(self, context):
        shutil.copy(self.path, context.out / "model.onnx")
        return {}

@dataclass(frozen=True)
class Load(Loader):
    compiled: Artifact
    inputs: Artifact
    level: int

    def load(self, context):
        from onnx.reference import ReferenceEvaluator
        return Calls(ReferenceEvaluator(str(self.compiled.path / "model.onnx")), tensors.load(self.inputs.path))

class Calls(Session):
    def __init__(self, model, inputs):
        self.model = model
        self.feed(inputs)

    def feed(self, inputs):
        self.inputs = [tensor.array().copy() for tensor in inputs]

    def call(self):
        self.results = self.model.run(None, dict(zip(self.model.input_names, self.inputs)))

    def outputs(self):
        return [Tensor.of(result) for result in self.results]
"""
TEST = """
from abreast.contract import EngineContract

class TestToy(EngineContract):
    engine = "toy"
    sources = ("onnx",)
    options = ("level = 1",)
"""
# By the start of the test that must find it: the text to replace, and what with.
FAULTS = {
    "its_module_imports": ("class Options(", "import onnx\nclass Options("),
    "its_worker_code": ("class Calls(", "def unused():\n    from abreast.api import InputError\nclass Calls("),
    "its_keys": ("    level: int = 0", "    level: int = 0\n    seed: int = 0"),
    "several_inputs": ("zip(self.model.input_names", "zip(sorted(self.model.input_names)"),
    "each_dtype": ("Tensor.of(result)", 'Tensor.of(result, "f32")'),
    "fed_inputs": ("        self.inputs = [", '        self.inputs = getattr(self, "inputs", None) or ['),
    "a_changed_model": ("program.file.digest", '""'),
    "a_changed_option": ("benchmark.settings.level", "0"),
}
SPOILS_ITS_INPUT = ("\n\n    def outputs", "\n        self.inputs[0][...] = 0\n\n    def outputs")


def failed_tests(folder, faults, *arguments):
    files = {
        "toy/__init__.py": "",
        "toy/engine.py": ENGINE,
        "toy/worker.py": WORKER,
        "toy-1.dist-info/METADATA": "Metadata-Version: 2.1\nName: toy\nVersion: 1\n",
        "toy-1.dist-info/entry_points.txt": "[abreast.engines]\ntoy = toy.engine:Toy\n",
    }
    for name, text in files.items():
        path, faulty = folder / "site" / name, text
        for old, new in faults:
            faulty = faulty.replace(old, new)
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_text(faulty)
    (folder / "test_toy.py").write_text(TEST)
    python_path = os.pathsep.join(filter(None, [str(folder / "site"), os.environ.get("PYTHONPATH")]))
    done = subprocess.run(
        [sys.executable, "-m", "pytest", "-rf", "--basetemp", folder / "temp", "test_toy.py", *arguments],
        cwd=folder,
        env={**os.environ, "PYTHONPATH": python_path, "COLUMNS": "200"},
        capture_output=True,
        text=True,
        check=False,
    )
    assert " passed" in done.stdout and " error" not in done.stdout.splitlines()[-1], done.stdout + done.stderr
    return re.findall(r"^FAILED test_toy.py::TestToy::test_(\w+)", done.stdout, re.M), done.stdout


def test_each_fault_fails_its_own_test_and_no_other(tmp_path):
    failed, log = failed_tests(tmp_path, FAULTS.values())
    assert len(failed) == len(FAULTS), log
    assert all(any(name.startswith(start) for name in failed) for start in FAULTS), log


def test_an_engine_that_does_not_put_its_inputs_back_fails(tmp_path):
    failed, log = failed_tests(tmp_path, [SPOILS_ITS_INPUT], "-k", "is_timed or its_keys")
    assert failed == ["a_right_model_passes_and_is_timed"], log
    assert "on the last timed call" in log
