"""python -m … IMPORT_ROOT MODULE…: prints the largest of a package's modules that runs on guessed sizes, as JSON."""

import importlib
import inspect
import json
import re
import sys
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

import torch
from torch import nn

_MOST_PARAMETERS = 200_000_000
_WIDTH = 256
_GUESSES = {
    r"heads?": 4,
    r"layers|depth|blocks": 2,
    r"vocab|tokens|embeddings": 1000,
    r"classes|labels": 10,
    r"in_chan": 3,
    r"kernel": 3,
    r"patch": 16,
    r"im(age|g)_size": 224,
    r"dim|size|width|hidden|features|channels|d_model|len|embd|^d(_|$)": _WIDTH,
}


class Candidate(NamedTuple):
    size: tuple[int, int]  # Its submodules and its parameters.
    kind: Any
    args: dict[str, int]


def candidates(modules: Sequence[str], errors: list[str]) -> Iterator[Candidate]:
    for name in modules:
        for kind in _classes(name, errors):
            try:
                args = _arguments(kind)
                with torch.device("meta"):
                    empty = kind(**args)
            except Exception as error:  # noqa: BLE001 - A wrong guess can raise anything.
                errors.append(f"{kind.__name__}: {error!r}")
                continue
            parameters = sum(parameter.numel() for parameter in empty.parameters())
            if parameters <= _MOST_PARAMETERS:
                yield Candidate((len(list(empty.modules())), parameters), kind, args)


def _classes(module: str, errors: list[str]) -> list[Any]:
    try:
        members = inspect.getmembers(importlib.import_module(module), inspect.isclass)
    except Exception as error:  # noqa: BLE001 - Another module may need none of what this one lacks.
        errors.append(f"{module}: {error!r}")
        return []
    own = [kind for name, kind in members if kind.__module__ == module and name == kind.__name__ and name[0] != "_"]
    return [kind for kind in own if issubclass(kind, nn.Module)]


def _arguments(kind: Any) -> dict[str, int]:
    args = {}
    for name, parameter in inspect.signature(kind).parameters.items():
        if parameter.default is parameter.empty and parameter.kind not in (
            parameter.VAR_POSITIONAL,
            parameter.VAR_KEYWORD,
        ):
            args[name] = next((size for pattern, size in _GUESSES.items() if re.search(pattern, name)), _WIDTH)
    return args


def _inputs(model: Any) -> Iterator[tuple[str, Any]]:
    """Those that would suit each of its layers in turn, as model.toml writes them and as tensors."""
    for layer in model.modules():
        if isinstance(layer, nn.Embedding):
            yield f"1x64xi64=0..{layer.num_embeddings}", torch.randint(layer.num_embeddings, (1, 64))
        for shape in _shapes(layer):
            yield "x".join([*map(str, shape), "f32"]), torch.randn(shape)


def _shapes(layer: Any) -> list[tuple[int, ...]]:
    if isinstance(layer, nn.Conv2d):
        return [(1, layer.in_channels, side, side) for side in (224, 32, 28)]
    if isinstance(layer, nn.Conv1d):
        return [(1, layer.in_channels, 1024)]
    widths = [getattr(layer, name) for name in ("in_features", "input_size", "embed_dim") if hasattr(layer, name)]
    return [shape for width in widths for shape in ((4, 64, width), (64, width))]


def first_model(modules: Sequence[str]) -> dict[str, object]:
    errors = ["none of them has a layer whose input is known"]
    for _, kind, args in sorted(candidates(modules, errors), key=lambda candidate: candidate.size, reverse=True):
        model, tried = kind(**args).eval(), set()
        for written, value in _inputs(model):
            if written in tried:
                continue
            tried.add(written)
            try:
                model(value)
            except Exception as error:  # noqa: BLE001 - A wrong guess can raise anything.
                errors.append(f"{kind.__name__} on {written}: {error!r}")
            else:
                return {"module": kind.__module__, "name": kind.__name__, "args": args, "inputs": [written]}
    sys.exit(errors[-1])


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    torch.set_grad_enabled(False)
    print(f"\n{json.dumps(first_model(sys.argv[2:]))}")
