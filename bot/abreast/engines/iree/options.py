"""IREE's keys, and a program as its compiler takes it."""

from dataclasses import dataclass
from typing import Literal

from abreast.api import Artifact, Benchmark, EngineOptions, MlirProgram
from abreast.schema.settings.model import File, Text


class IreeOptions(EngineOptions):
    paths = ("tuning-spec", "iree-config")
    shared = ("compile-flags", "tuning-spec", "default-flags", "inline-weights")

    compile_flags: list[str] = []
    default_flags: bool = True  # Whether abreast adds those of the device and the chip.
    tuning_spec: File | None = None
    inline_weights: bool = False  # Of an imported model.
    runtime: Literal["python", "tools"] = "python"  # The binding, or iree-run-module and iree-benchmark-module.
    iree_config: Text | None = None
    sku: Text | None = None  # Which of the values of a sharktank test hold.


IreeBenchmark = Benchmark[IreeOptions]


@dataclass(frozen=True)
class IreeProgram(MlirProgram):
    tuning_spec: Artifact | None
    inline_weights: bool = False
