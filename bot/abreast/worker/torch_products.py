"""What abreast asks of a PyTorch model besides loading and timing it. Each function is a product."""

import pickle
from collections.abc import Sequence
from dataclasses import replace
from functools import partial
from typing import Any

import torch

from . import tensors, torch_trials
from .engines import torch as engine
from .job import Job
from .protocol import Message
from .torch_arguments import seeded_call
from .torch_kernels import Kernel
from .torch_recorder import Recorder, Watch, computes

_BOOKKEEPING = ("aten.detach.", "aten.lift_fresh.")


def outputs(job: Job) -> None:
    """The outputs of the last of "steps" calls."""
    session = _load(job)
    for _ in range(job.options["steps"]):
        session.restore()
        session.call()
    tensors.save(session.outputs(), job.path("out") / tensors.FILE)


def compile_time(job: Job) -> Message:
    return {"seconds": _load(job).compile_seconds}


def operators(job: Job) -> Message:
    """The aten operators of each pass. "computing" leaves out views and allocations."""
    session = _load(job)
    passes = {"forward": session.passes}
    if isinstance(session, engine.Training):
        passes = {"forward": session.forward, "backward": session.backward}
    # The loss lies outside the hooks, so they tell its operators from the model's.
    hooks = session.hooks = Recorder([], None, session.device, 0)
    seen: dict[str, set[Any]] = {name: set() for name in passes}

    def note(found: set[Any], operator: Any, _result: Any) -> None:
        if hooks.is_active and operator.namespace == "aten" and not str(operator).startswith(_BOOKKEEPING):
            found.add(operator)

    for name, run in passes.items():
        with Watch(partial(note, seen[name])):
            run()
    computing = {str(one) for found in seen.values() for one in found if computes(one)}
    return {"passes": {name: sorted(map(str, found)) for name, found in seen.items()}, "computing": sorted(computing)}


def record_calls(job: Job) -> Message:
    """Run the model on aten, and keep the heaviest calls that each kernel would get."""
    recorder = _record(job, [Kernel(**one) for one in job.options["kernels"]])
    found = []
    for number, call in enumerate(recorder.heaviest()):
        file = job.path("out") / f"{number}.call"
        if call.kernel.is_operator:  # A submodule cannot leave the process that defined its class.
            torch.save(call.arguments, file, pickle_protocol=pickle.HIGHEST_PROTOCOL)
        found.append({**call.summary, "file": str(file)})
    return {"calls": found}


def load_kernels(job: Job) -> None:
    for one in job.options["kernels"]:
        Kernel(**one).load()


def try_kernel(job: Job) -> Message:
    """Check one kernel against what it replaces, and if asked time both. A wrong one fails the task."""
    (kernel,) = (Kernel(**one) for one in job.options["kernels"])
    device = engine.device_of(job)
    if kernel.is_operator:
        trials = [torch_trials.Trial(call["pass"], call_of(call, device)) for call in job.options["calls"]]
    else:
        trials = [torch_trials.Trial("forward", call.arguments) for call in _record(job, [kernel]).heaviest()]
    torch.set_grad_enabled(False)
    torch_trials.check(kernel, trials, device, job.options["limits"])
    speedup = torch_trials.speedup(kernel, trials, device) if trials and job.options["timed"] else None
    return {"tried": len(trials), "speedup": speedup}


def against_eager(job: Job) -> Message:
    """The time of the model on aten ÷ its time with the kernels."""
    session = _load(job)
    hooks = session.hooks
    assert hooks is not None
    hooks.remove()

    def seconds(calls: int, with_kernels: bool) -> float:
        session.hooks = hooks if with_kernels else None
        if with_kernels:
            hooks.install()
        spent = torch_trials.seconds(session.call, session.restore, calls)
        if with_kernels:
            hooks.remove()
        return spent

    return {"speedup": torch_trials.ratio(partial(seconds, with_kernels=False), partial(seconds, with_kernels=True))}


def call_of(call: Message, device: str) -> Any:
    if "arguments" in call:
        return seeded_call(call["arguments"], device)
    return torch.load(call["file"], weights_only=False)  # A worker of this same run wrote it.


def _load(job: Job) -> engine.Inference:
    return engine.load_model(job, tensors.load(job.path("inputs")))


def _record(job: Job, kernels: Sequence[Kernel]) -> Recorder:
    session = _load(replace(job, options={**job.options, "kernels": []}))
    recorder = session.hooks = Recorder(kernels, session.module, session.device, job.options["kernel-shapes"])
    recorder.install()
    session.passes()
    recorder.remove()
    return recorder
