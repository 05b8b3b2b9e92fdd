"""IREE's keys, and a program as its compiler takes it."""

from dataclasses import dataclass

from abreast.api import Artifact, Benchmark, EngineOptions, MlirProgram, Program
from abreast.schema.settings.model import File


class IreeOptions(EngineOptions):
    paths = ("tuning-spec",)
    shared = ("compile-flags", "tuning-spec")

    compile_flags: list[str] = []
    tuning_spec: File | None = None


IreeBenchmark = Benchmark[IreeOptions]


@dataclass(frozen=True)
class IreeProgram(MlirProgram):
    tuning_spec: Artifact | None
    origin: Program | None = None  # What it was imported from. Then no file of the user's lies beside its MLIR.
