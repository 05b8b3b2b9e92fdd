"""Whole runs, as they come in practice."""

from abreast.compare.judge import judge
from abreast.schema.explanations import Divergence, Explanation, Layer, Part, Point, Profile, SlowPart
from abreast.schema.results import KernelFinding
from abreast.schema.settings.expectations import Tolerance
from tests.compare.builders import benchmark, exact, failed, leg, passed, plan, results, timing

MODELS = ["minilm", "resnet-50", "vit-base", "wav2vec2", "distilgpt2", "bert-mlm", "sdxl-unet-small", "llama-small"]


def measured(index, change=0.0, noise=0.003, dispatches=83, **head):
    model = MODELS[index % len(MODELS)]
    latency = 3.1 + index * 37 % 90

    def side(name, factor, count, **fields):
        metrics = {
            "latency": timing(latency * factor, noise=noise, seed=f"{name}{index}", batches=3),
            "dispatch-count": exact(count),
            "binary-size": exact(412_000, "B"),
        }
        return passed(metrics, **fields)

    return benchmark(
        model,
        side("base", 1, 83),
        side("head", 1 + change, dispatches, **head),
        target="x86_64",
        case=f"seq{64 * (1 + index // 16)}",
        variant={"threads": "14"[index // 8 % 2]},
    )


def run(*benchmarks, **fields):
    return results(*benchmarks, target="x86_64", **fields)


def clean():
    return judge([run(*map(measured, range(40)))])


def regression():
    changed = [measured(0, 0.082, dispatches=167), measured(1, -0.11), measured(2, noise=0.02)]
    return judge([run(*changed, *map(measured, range(3, 40)))])


def failure():
    lines = ["iree-run-module --module=vit-base.vmfb --device=local-task --input=@input-0.npy"]
    wrong = failed("check", "output 0 is off by 0.52 at [0, 17, 3]: 1.31, not 0.79 (atol 0.0001)", commands=lines)
    old = failed("compile", "error: failed to legalize operation 'torch.aten.lstm.input'")
    return judge(
        [
            run(
                benchmark("vit-base", passed(), wrong, target="x86_64"),
                benchmark("lstm", old, old, target="x86_64"),
                measured(0, tolerance=Tolerance(atol=0.01)),
                *map(measured, range(1, 12)),
            )
        ],
        plan(leg("x86_64"), leg("mi300"), absent={"mi300-measure-1/1": "cancelled"}),
    )


def five_hundred():
    changes = [0.03 + index / 1000 if index % 5 == 0 else -0.06 if index % 7 == 0 else 0 for index in range(500)]
    return judge([run(*(measured(index, change) for index, change in enumerate(changes)))])


KERNELS = [
    KernelFinding(name="mm_implementation", operator="aten.mm.default", status="passed", speedup=1.25, models=["mlp"]),
    KernelFinding(name="relu_slow", operator="aten.relu.default", status="passed", speedup=0.2),
    KernelFinding(name="gelu_v1", operator="aten.gelu.default", status="failed", message="wrong gradients", speedup=9),
    KernelFinding(name="tanh_v1", operator="aten.tanh.default", status="untested", message="no model calls it"),
]


def everything():
    broken = [benchmark(f"broken-{index}", passed(), failed(), target="x86_64") for index in range(5)]
    changed = [measured(index, 0.1 if index % 2 else -0.1, dispatches=90) for index in range(12)]
    return judge([run(*broken, *changed, measured(12, noise=0.05))], plan(leg("x86_64"), leg("mi300")))


def slowdown(layer="layer.7.mlp", finding="cause", **fields):
    cause = SlowPart(layer=layer, operation="matmul_128x1536x384", base=1.9, head=6.4, share=0.86)
    parts = [Part(layer=layer, operation=cause.operation, base=1.9, head=6.4)]
    layers = [Layer(name=name, base=1.9, head=6.4) for name in ("layer", "layer.7", layer)]
    cause = cause if finding == "cause" else None
    return Explanation(
        profile=Profile(finding=finding, cause=cause, base=50, head=55.2, parts=parts, layers=layers, **fields)
    )


def wrong_output(layer="layer.3"):
    points = [Point(layer="embed", operation="Gather", error=0), Point(layer=layer, operation="MatMul", error=0.05)]
    return Explanation(divergence=Divergence(against="base", first=points[1], error_before=0, points=points, piece=1))


def explained():
    """The most that a comment says of causes."""
    layer = "model.resnet.encoder.stages.2.layers.5.layer.1.convolution"
    flags = {"options": {"compile-flags": ["--iree-llvmcpu-target-cpu=generic"]}}
    before = passed(timing(50), options={"threads": 1})
    wrong = [benchmark(model, before, failed(**flags), explanation=wrong_output(layer)) for model in MODELS[:3]]
    slow = [benchmark(model, before, passed(timing(55), **flags), explanation=slowdown(layer)) for model in MODELS[3:6]]
    return judge([results(*wrong, *slow)])
