"""A call's time by module and operator, from PyTorch's own profiler."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

import torch
from torch.profiler import ProfilerActivity

from abreast.engines.torch.worker import sessions
from abreast.engines.torch.worker.tasks import EAGER, TRACE, LoadModel
from abreast.sources.torch.worker.inputs import unwrapped
from abreast.worker import Context, Session, Span, Spans, Tensor

_MODULE = "module:"
_BACKWARD = "autograd::engine::evaluate_function: "
_PYTHON = "Python"
# These only surround the operators and kernels of compiled code.
_WRAPPERS = ("Torch-Compiled Region", "## Call Compiled", "CompiledFunction", "forward", f"{_BACKWARD}CompiledFunction")


def load(model: LoadModel, context: Context) -> Session:
    is_compiled = model.compiler not in (EAGER, TRACE)
    if is_compiled:
        import torch._inductor.config as inductor

        inductor.cpp.enable_kernel_profile = True
    session = model.load(context)
    if model.compiler == EAGER:  # Hooks would break a compiled graph.
        _mark_modules(unwrapped(session.module))
    session.call()
    steps = session.inputs[1].shape[1] - 1 if model.phase == "decode" else 1
    return _Profiled(session, model.compiler != EAGER, steps)


def _mark_modules(model: Any) -> None:
    entered = []

    def enter(name: str, *_: Any) -> None:
        entered.append(torch.profiler.record_function(_MODULE + name))
        entered[-1].__enter__()

    def leave(*_: Any) -> None:
        entered.pop().__exit__(None, None, None)

    for name, part in model.named_modules():
        if name and not isinstance(part, torch.jit.ScriptModule):
            part.register_forward_pre_hook(partial(enter, name), prepend=True)
            part.register_forward_hook(leave, always_call=True)


class _Profiled(Session):
    def __init__(self, session: sessions.Inference, with_shapes: bool, steps: int) -> None:
        """A call makes so many steps, and the spans are those of one."""
        self._session, self._with_shapes, self._steps = session, with_shapes, steps
        self._calls: list[list[Span]] = []

    def call(self) -> None:
        on_gpu = self._session.device != "cpu"
        activities = [ProfilerActivity.CPU, ProfilerActivity.CUDA] if on_gpu else [ProfilerActivity.CPU]
        with (
            torch.profiler.profile(activities=activities, record_shapes=self._with_shapes) as profiler,
            torch.profiler.record_function(_MODULE),
        ):
            self._session.call()
        # The profiler's own tree of events would take several times as long to build as the call does.
        spans = _spans(profiler.profiler.kineto_results.events(), on_gpu)
        self._calls.append([replace(span, nanoseconds=span.nanoseconds // self._steps) for span in spans])

    def outputs(self) -> list[Tensor]:
        return self._session.outputs()

    def restorer(self) -> Callable[[], None] | None:
        return self._session.restorer()

    def profile(self) -> Spans:
        return Spans(self._calls)


@dataclass
class _Open:
    """A module or an outermost operator."""

    layer: str
    operation: str
    kind: str
    end: int
    nanoseconds: int  # Less those of the modules and operators inside it.
    launches: list[int] = field(default_factory=list)


def _spans(events: Sequence[Any], on_gpu: bool) -> list[Span]:
    on_host = [event for event in events if event.device_type() == torch.autograd.DeviceType.CPU]
    found: list[_Open] = []
    stack: list[_Open] = []
    forward_layers: dict[int, str] = {}  # By autograd's sequence number.
    for event in sorted(on_host, key=lambda event: (event.start_ns(), -event.duration_ns())):
        name, start = event.name(), event.start_ns()
        while stack and stack[-1].end <= start:
            stack.pop()
        if name.startswith(_WRAPPERS) or not (stack or name == _MODULE):
            continue
        if not stack or stack[-1].operation == _PYTHON:
            own = _opened(event, stack[-1].layer if stack else "", forward_layers)
            if stack:
                stack[-1].nanoseconds -= own.nanoseconds
            stack.append(own)
            found.append(own)
        stack[-1].launches.append(event.correlation_id())
        if event.sequence_nr() >= 0 and not event.fwd_thread_id():  # The last with this number made the node.
            forward_layers[event.sequence_nr()] = stack[-1].layer
    if on_gpu:
        _charge_kernels(found, events)
    return [Span(own.operation, own.nanoseconds, own.layer, own.kind) for own in found]


def _opened(event: Any, layer: str, forward_layers: dict[int, str]) -> _Open:
    name = kind = event.name()
    if name.startswith(_MODULE):
        layer, name, kind = name.removeprefix(_MODULE), _PYTHON, _PYTHON
    elif name.startswith(_BACKWARD):
        layer, name = forward_layers.get(event.sequence_nr(), ""), name.removeprefix(_BACKWARD)
        kind = name
    elif "_fused_" in name or name.endswith("_fused"):  # Inductor numbers a kernel at both ends.
        name = kind = name.removeprefix("graph_").strip("0123456789_")
    elif shapes := ["x".join(map(str, shape)) for shape in event.shapes() if shape]:
        name = f"{name} {' '.join(shapes)}"
    return _Open(layer, name, kind, event.start_ns() + event.duration_ns(), event.duration_ns())


def _charge_kernels(found: Sequence[_Open], events: Sequence[Any]) -> None:
    """The host only launches them, so an operator's time is that of its kernels."""
    launchers = {launch: own for own in found for launch in own.launches}
    for own in found:
        own.nanoseconds = 0
    for event in events:
        is_kernel = event.device_type() != torch.autograd.DeviceType.CPU and not event.is_user_annotation()
        if is_kernel and (launcher := launchers.get(event.linked_correlation_id())):
            launcher.nanoseconds += event.duration_ns()
