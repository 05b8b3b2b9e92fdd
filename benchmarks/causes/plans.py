"""What is planted where. Each trial's layer is drawn at random, from a seed."""

from dataclasses import dataclass, field
from random import Random
from typing import Any

from benchmarks.causes.engine_faults import FLAG

ENGINES = ("torch", "onnxruntime", "iree")
MODELS = {
    "e5-small-v2": ("intfloat/e5-small-v2", "1x128xi64=1000..20000"),
    "resnet-50": ("microsoft/resnet-50", "1x3x224x224xf32"),
}

_FAULTS = ("scale", "offset", "tail", "order")
_WORK_TO_PLANT = 0.18  # Of the model's multiplications. Other work dilutes it, to a little over a tenth of a call.
_E5_WIDTHS = {
    **dict.fromkeys((f"attention.{name}" for name in ("self.query", "self.key", "self.value", "output.dense")), 1),
    **dict.fromkeys(("intermediate.dense", "output.dense"), 4),
}
_RESNET_BLOCKS = (3, 4, 6, 3)

# By model: each layer that may be drawn, with about its part of the multiplications.
LAYERS = {
    "e5-small-v2": {
        f"model.encoder.layer.{number}.{name}": width / 144
        for number in range(12)
        for name, width in _E5_WIDTHS.items()
    },
    "resnet-50": {
        f"model.resnet.encoder.stages.{stage}.layers.{block}.layer.{at}.convolution": (0.028 if at == 1 else 0.0125)
        for stage, blocks in enumerate(_RESNET_BLOCKS)
        for block in range(blocks)
        for at in range(3)
    },
}


@dataclass(frozen=True)
class Plan:
    kind: str
    model: str
    layer: str = ""
    args: dict[str, Any] = field(default_factory=dict)  # Head's, for `planted.build`.
    keys: dict[str, Any] = field(default_factory=dict)  # Head's further keys of model.toml.


def plan(kind: str, engine: str, number: int) -> Plan:
    """The models take turns. On ONNX Runtime and IREE, so do faults of the model's code and faults of the engine."""
    random, model = Random(f"{kind} {engine} {number}"), list(MODELS)[number % 2]
    layer = random.choice(list(LAYERS[model]))
    if kind == "slowdown":
        return Plan(kind, model, layer, {"layer": layer, "repeats": round(_WORK_TO_PLANT / LAYERS[model][layer])})
    if kind == "uniform":
        return Plan(kind, model, args={"twice": True})
    if kind == "real":
        return Plan(kind, "resnet-50", keys=REAL_CAUSES[engine])
    if engine != "torch" and number % 4 < 2:
        key = "compile-flags" if engine == "iree" else "run-flags"
        return Plan("engine's bug", model, layer, keys={key: [FLAG + layer]})
    return Plan("model's bug", model, layer, {"layer": layer, "fault": random.choice(_FAULTS)})


REAL_CAUSES = {
    "iree": {"compile-flags": ["--iree-llvmcpu-target-cpu=generic"]},
    "onnxruntime": {"run-flags": ["graph_optimization_level=ORT_DISABLE_ALL"]},
}
