"""What abreast's own process knows of OpenVINO. Planning imports this, so it never imports openvino."""

from dataclasses import replace
from typing import Literal

from abreast.api import (
    Artifact,
    Benchmark,
    Builder,
    Engine,
    EngineOptions,
    Loader,
    Needs,
    OnnxProgram,
    Requirement,
    StageFailed,
    Step,
)
from abreast_openvino.worker.loader import LoadModel


class OpenVinoOptions(EngineOptions):
    axes = ("inference-precision",)

    # Left to itself, OpenVINO computes in bf16 on a CPU that has it, and in fp32 on any other.
    inference_precision: Literal["fp32", "bf16"] = "fp32"
    static_shapes: bool = True


OpenVinoBenchmark = Benchmark[OpenVinoOptions]


class OpenVino(Engine[OpenVinoOptions, OnnxProgram]):
    name = "openvino"
    accepts = (OnnxProgram,)
    Options = OpenVinoOptions
    requires = (Requirement("numpy", "numpy"), Requirement("openvino", "openvino"))
    workers = ("abreast_openvino.worker",)

    def probe(self, benchmark: OpenVinoBenchmark) -> None:
        if benchmark.device != "cpu":
            raise StageFailed(
                f'The engine openvino runs on the CPU only, and the target has device = "{benchmark.device}". '
                "Remove `device`, or choose another engine."
            )

    def load(self, benchmark: OpenVinoBenchmark, program: OnnxProgram, inputs: Artifact) -> Step[Loader]:
        if benchmark.options.run_flags:
            raise StageFailed(
                "The engine openvino takes no `run-flags`. Move them under [on.engine.NAME] of their engine."
            )
        loader = LoadModel(
            model=program.file,
            inputs=inputs,
            threads=benchmark.variant.threads,
            precision=benchmark.settings.inference_precision,
            static_shapes=benchmark.settings.static_shapes,
        )
        return Step(loader, Needs(preload=("abreast_openvino.worker.runtime",)), cacheable=True)

    def profile(
        self, benchmark: OpenVinoBenchmark, program: OnnxProgram, inputs: Artifact, builder: Builder
    ) -> Step[Loader]:
        step = self.load(benchmark, program, inputs)
        assert isinstance(step.work, LoadModel)
        return replace(step, work=replace(step.work, profiles=True))

    def precision(self, benchmark: OpenVinoBenchmark) -> str:
        return benchmark.settings.inference_precision
