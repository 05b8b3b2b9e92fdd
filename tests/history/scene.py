"""A made-up history with something of everything, for the dashboard's tests and its picture in the docs."""

import numpy as np

from abreast.schema.results import Metric, Outcome
from tests.history.making import XEON, counted, extend, run, timed

COMMITS = 240
SUBJECTS = {
    70: "Vectorize the inner loop of conv2d",
    181: "Bump LLVM",
    214: "Fuse softmax into attention",
    228: "Pad matmul operands to the tile size",
}
COMPILER_ERROR = "model.mlir:9:3: error: failed to legalize operation\n  %4 = torch.aten.stft %3\n  ^"
CAUSE = "91% of it: stages.2.conv (matmul_196x256x1024), 3.1 → 4.7 ms."
_MODELS = {"bert": 51.0, "lstm": 4.2, "minilm": 18.5, "mobilenet": 7.9, "resnet": 32.0, "whisper": 140.0}
_STEPS = {
    ("mobilenet", 70): 0.88,
    ("resnet", 70): 0.91,
    ("minilm", 70): 0.95,
    ("minilm", 181): 1.08,
    ("bert", 214): 0.93,
}
_STEPS |= {("resnet", 228): 1.06}


def fill(root, store):
    line, chance = extend(root, COMMITS, lambda at: SUBJECTS.get(at, f"Change {at}")), np.random.default_rng(0)

    def metrics(model, at, speed):
        level = (
            _MODELS[model]
            / speed
            * np.prod([step for (name, since), step in _STEPS.items() if name == model and since <= at])
        )
        level *= 1 + 0.07 * np.clip((at - 100) / 120, 0, 1) * (model == "lstm")
        size = Metric(unit="B", samples=[_MODELS[model] * 41_000], kind="exact")
        count = counted(len(model) * 20 - 12 * (model == "bert" and at >= 214))
        return {"latency": timed(float(level * chance.normal(1, 0.009))), "dispatch-count": count, "binary-size": size}

    for at, commit in enumerate(line):
        models = {model: metrics(model, at, 1) for model in _MODELS if model != "mobilenet" or at < 200}
        if 120 <= at < 150:
            models["bert"] = Outcome(status="failed", stage="run", message="It ran out of memory.")
        if at >= 232:
            models["whisper"] = Outcome(status="failed", stage="check", message=f"Output 0 is off by 0.{at}.")
        if at >= 237:
            models["whisper"] = Outcome(status="failed", stage="compile", message=COMPILER_ERROR)
        on_cpu = run(commit, models, target="x86_64")
        on_cpu = on_cpu.model_copy(update={"packages": {"iree": "3.13" if at < 181 else "3.14"}})
        if at == 228:
            name = "resnet/default/x86_64"
            on_cpu.benchmarks[name] = on_cpu.benchmarks[name].model_copy(update={"cause": CAUSE})
        runs = [
            on_cpu,
            run(commit, {"whisper": metrics("whisper", at, 12), "lstm": metrics("lstm", at, 2)}, target="mi300"),
        ]
        if at % 20 == 19:
            runs.append(run(commit, {"whisper": metrics("whisper", at, 0.8)}, target="x86_64", machine=XEON))
        store.add(runs)
    return line
