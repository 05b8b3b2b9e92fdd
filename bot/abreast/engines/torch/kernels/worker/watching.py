"""Watching a model's operators, and trying kernels on the calls that it makes."""

import pickle
from collections.abc import Callable, Sequence
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

import torch

from abreast.engines.torch.kernels.worker import trials
from abreast.engines.torch.kernels.worker.tasks import KernelCall, LoadKernel, Operators, Tried, TryKernel
from abreast.engines.torch.worker import sessions
from abreast.engines.torch.worker.hooks import load_kernel
from abreast.engines.torch.worker.recorder import Recorded, Recorder, Watch, computes
from abreast.engines.torch.worker.tasks import Kernel, LoadModel
from abreast.sources.torch.worker.arguments import seeded_call
from abreast.worker import Context, Session, Tensor

_BOOKKEEPING = ("aten.detach.", "aten.lift_fresh.")


def operators(session: sessions.Inference) -> Operators:
    passes = {"forward": session.passes}
    if isinstance(session, sessions.Training):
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
    computing = {str(operator) for found in seen.values() for operator in found if computes(operator)}
    return Operators({name: sorted(map(str, found)) for name, found in seen.items()}, sorted(computing))


def record(model: LoadModel, kernels: Sequence[Kernel], shapes: int, context: Context) -> list[Recorded]:
    session = replace(model, kernels=()).load(context)
    recorder = session.hooks = Recorder(kernels, session.module, session.device, shapes)
    recorder.install()
    session.passes()
    recorder.remove()
    return recorder.heaviest()


def save_calls(recorded: Sequence[Recorded], out: Path) -> list[KernelCall]:
    found = []
    for number, call in enumerate(recorded):
        file = out / f"{number}.call"
        if call.kernel.is_operator:  # A submodule cannot leave the process that defined its class.
            torch.save(call.arguments, file, pickle_protocol=pickle.HIGHEST_PROTOCOL)
        found.append(KernelCall(call.kernel.replaces, call.phase, call.signature, call.elements, str(file)))
    return found


def try_kernel(task: TryKernel, context: Context) -> Tried:
    kernel, device = task.kernel, sessions.prepare_device(task.host.device, task.host.threads)
    if kernel.is_operator:
        cases = [trials.Case(call.phase, _arguments(call, device)) for call in task.calls]
    else:
        cases = [trials.Case("forward", call.arguments) for call in record(task.host, [kernel], task.shapes, context)]
    torch.set_grad_enabled(False)
    trials.check(kernel, cases, device, task.limits)
    speedup = trials.speedup(kernel, cases, device) if cases and task.timed else None
    return Tried(len(cases), speedup)


def against_eager(session: sessions.Inference) -> float:
    hooks = session.hooks
    assert hooks is not None
    hooks.remove()

    def on_aten(calls: int) -> float:
        session.hooks = None
        return trials.seconds(session.call, session.restore, calls)

    def with_kernels(calls: int) -> float:
        session.hooks = hooks
        hooks.install()
        spent = trials.seconds(session.call, session.restore, calls)
        hooks.remove()
        return spent

    return trials.ratio(on_aten, with_kernels)


class KernelSession(Session):
    def __init__(self, loader: LoadKernel) -> None:
        device = sessions.prepare_device(loader.device, loader.threads)
        torch.set_grad_enabled(False)
        calls = [_arguments(call, device) for call in loader.calls]
        self._replay = trials.Replay(load_kernel(loader.kernel), calls, device)

    def call(self) -> None:
        self._replay()

    def feed(self, inputs: Sequence[Tensor]) -> None:
        self._replay.restore()

    def outputs(self) -> list[Tensor]:
        return []  # `try_kernel` has checked them.

    def restorer(self) -> Callable[[], None] | None:
        self._replay()
        return self._replay.restore if self._replay.changed else None


def _arguments(call: KernelCall, device: str) -> Any:
    if call.arguments is not None:
        return seeded_call(call.arguments, device)
    return torch.load(call.file, weights_only=False)  # A worker of this same run wrote it.
