"""Writes operators.toml from the calls that the shipped models make. Run it with abreast[models] installed."""

from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from typing import Any

import torch
from torch.utils._python_dispatch import TorchDispatchMode
from torch.utils._pytree import tree_map_only

from abreast.engines.torch import steps
from abreast.engines.torch.worker.recorder import copy_of, tensors_in
from abreast.run import driver
from abreast.run.preparation import lone_side
from abreast.schema.settings.config import Config, Target
from abreast.sources.torch.worker.values import aten_operator
from abreast.suite.expand import expand
from abreast.suite.find import find_models
from abreast.worker import Context
from abreast.worker.tensors import dtype_named

CONFIG = Config(
    suites=["abreast:smoke", "abreast:torch"], targets={"t": Target(engine="torch", mode=["inference", "training"])}
)
OPERATORS = """
    mm addmm bmm convolution convolution_backward _scaled_dot_product_flash_attention_for_cpu
    native_batch_norm native_batch_norm_backward native_layer_norm native_layer_norm_backward native_group_norm
    _softmax _softmax_backward_data relu threshold_backward gelu gelu_backward leaky_relu leaky_relu_backward
    elu tanh tanh_backward exp rsqrt neg clamp add.Tensor sub.Tensor mul.Tensor div.Tensor div.Scalar
    sum.dim_IntList mean.dim amax cat stack clone constant_pad_nd reflection_pad1d embedding embedding_dense_backward
    index_select index_add
""".split()  # noqa: SIM905
IN_PLACE = ["relu", "gelu", "leaky_relu", "tanh", "clamp", "add.Tensor", "mul.Tensor", "div.Tensor", "index_add"]
MOST_ELEMENTS = 1_500_000

HEADER = """\
# Written by make.py. Each operator has the largest call that a model of abreast:smoke or abreast:torch makes, and the
# largest on images, if that is another. The other dtype, memory format and in-place form are derived from those.
origin = "Traced from the models that ship with abreast."
license = "Apache-2.0"
"""

Call = tuple[Any, dict[str, Any]]


class Largest(TorchDispatchMode):
    def __init__(self) -> None:
        super().__init__()
        self.model, self._names = "", {aten_operator(name): name for name in OPERATORS}
        self.calls: dict[str, dict[bool, tuple[int, str, Call]]] = {name: {} for name in OPERATORS}

    def __torch_dispatch__(self, operator: Any, types: Any, args: Any = (), kwargs: Any = None) -> Any:
        call = args, kwargs or {}
        size, name = sum(value.numel() for value in tensors_in(call)), self._names.get(operator)
        on_images = self.model == "convnet" and any(map(is_image, tensors_in(call)))
        if name and self.calls[name].get(on_images, [0])[0] < size <= MOST_ELEMENTS:
            self.calls[name][on_images] = size, self.model, copy_of(call)
        return operator(*args, **call[1])


def is_image(value: torch.Tensor) -> bool:
    return value.dim() == 4 and value.is_contiguous() and min(value.shape[1:]) > 1


def text(value: Any) -> str:
    if isinstance(value, list | tuple):
        return f"[{', '.join(map(text, value))}]"
    if not isinstance(value, torch.Tensor):
        return repr(value)
    parts = [str(list(value.shape)), dtype_named(str(value.dtype).removeprefix("torch."))]
    parts += [] if value.is_contiguous() else [str(list(value.stride()))]
    if not value.is_floating_point():
        parts.append(f"range=(0, {value.max().item() + 1})")
    elif value.numel() and value.min() > 0:
        parts.append("range=(0.5, 1.5)")  # It may be a variance or a divisor.
    return f"T({', '.join(parts)})"


def cases(model: str, call: Call, on_images: bool) -> Iterator[str]:
    forms = {
        "f32": call,
        "bf16": tree_map_only(torch.Tensor, lambda t: t.bfloat16() if t.is_floating_point() else t, call),
    }
    for dtype, form in list(forms.items()) if on_images else ():
        forms[f"{dtype}-channels-last"] = tree_map_only(
            torch.Tensor, lambda t: t.to(memory_format=torch.channels_last) if is_image(t) else t, form
        )
    for name, (args, kwargs) in forms.items():
        keywords = ", ".join(f"{key!r}: {text(value)}" for key, value in kwargs.items())
        yield f'{model.removesuffix("-seeded")}-{name} = "({text(args)}, {{{keywords}}})"'


def main() -> None:
    largest = Largest()
    benchmarks = expand(CONFIG, "t", find_models(CONFIG, Path()), Path.cwd())
    with lone_side(Path.cwd(), CONFIG, benchmarks[0].engine) as side:
        for benchmark in benchmarks:
            imported = driver.advance(driver.begin(benchmark, side), "import").imported
            loader = replace(steps.loader(benchmark, imported.program, imported.inputs), dropout=False)
            session, largest.model = loader.load(Context(side.home, side.home)), benchmark.model
            with largest:
                session.passes()
    tables = [HEADER]
    for name, calls in largest.calls.items():
        if not calls:
            raise SystemExit(f"No model calls {name}.")
        rows = [row for on_images, (_, model, call) in calls.items() for row in cases(model, call, on_images)]
        packet, dot, overload = name.partition(".")
        for form in [name, f"{packet}_{dot}{overload}"][: 1 + (name in IN_PLACE)]:
            tables.append("\n".join([f'["aten.{form}"]', *rows, ""]))
    Path(__file__).with_name("operators.toml").write_text("\n".join(tables))


if __name__ == "__main__":
    main()
