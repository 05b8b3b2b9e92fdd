"""All that an engine imports from abreast, outside its worker code. docs/write-an-engine.md explains it."""

from abreast.api.benchmark import Benchmark
from abreast.api.engine import Engine, Failure, Figures
from abreast.api.errors import Skipped, StageFailed
from abreast.api.programs import CommandProgram, MlirModule, MlirProgram, OnnxProgram, Program, TorchProgram
from abreast.api.source import Source
from abreast.api.steps import Builder, Needs, Product, Requirement, Step
from abreast.schema.errors import InputError
from abreast.schema.plugins import EngineOptions
from abreast.worker import Artifact, Session

__all__ = [
    "Artifact",
    "Benchmark",
    "Builder",
    "CommandProgram",
    "Engine",
    "EngineOptions",
    "Failure",
    "Figures",
    "InputError",
    "MlirModule",
    "MlirProgram",
    "Needs",
    "OnnxProgram",
    "Product",
    "Program",
    "Requirement",
    "Session",
    "Skipped",
    "Source",
    "StageFailed",
    "Step",
    "TorchProgram",
]
