"""All that an engine imports from abreast, outside its worker code. docs/write-an-engine.md explains it."""

from abreast.api.benchmark import AnyBenchmark, Benchmark
from abreast.api.engine import Engine, Failure, Figures
from abreast.api.errors import Skipped, StageFailed
from abreast.api.programs import (
    CommandProgram,
    MlirModule,
    MlirProgram,
    OnnxProgram,
    OperatorProgram,
    Program,
    TorchProgram,
)
from abreast.api.source import Source
from abreast.api.steps import Builder, Needs, Product, Requirement, Step
from abreast.schema.errors import InputError
from abreast.schema.plugins import EngineOptions
from abreast.schema.records import Device, Stage
from abreast.schema.results import Metric, Outcome
from abreast.schema.settings.model import Download, File
from abreast.worker import Artifact, Loader, Session, Task, Tensor
from abreast.worker.requests import Called

__all__ = [
    "AnyBenchmark",
    "Artifact",
    "Benchmark",
    "Builder",
    "Called",
    "CommandProgram",
    "Device",
    "Download",
    "Engine",
    "EngineOptions",
    "Failure",
    "Figures",
    "File",
    "InputError",
    "Loader",
    "Metric",
    "MlirModule",
    "MlirProgram",
    "Needs",
    "OnnxProgram",
    "OperatorProgram",
    "Outcome",
    "Product",
    "Program",
    "Requirement",
    "Session",
    "Skipped",
    "Source",
    "Stage",
    "StageFailed",
    "Step",
    "Task",
    "Tensor",
    "TorchProgram",
]
