"""A made-up history with something of everything, for the dashboard's tests and its picture in the docs."""

import numpy as np

from abreast.schema.results import Metric, Outcome
from tests.history.making import counted, extend, run, timed

COMMITS = 240
SUBJECTS = {
    70: "Vectorize the inner loop of conv2d",
    181: "Bump LLVM",
    214: "Fuse softmax into attention",
    228: "Pad matmul operands to the tile size",
}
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
        models = {model: metrics(model, at, 1) for model in _MODELS}
        if at >= 235:
            models["whisper"] = Outcome(status="failed", stage="check", message="Output 0 is off by 0.31 at [0, 7].")
        on_gpu = {"whisper": metrics("whisper", at, 12)}
        store.add([run(commit, models, target="x86_64"), run(commit, on_gpu, target="mi300")])
    return line
