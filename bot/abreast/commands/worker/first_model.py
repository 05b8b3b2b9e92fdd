"""python -m … IMPORT_ROOT MODULE…: prints the largest of a package's modules that runs on guessed sizes, as JSON."""

import importlib
import inspect
import json
import re
import sys
from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import islice
from typing import Any, NamedTuple

import torch
from torch import nn

_MOST_PARAMETERS = 200_000_000
_MOST_INPUTS = 12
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


@contextmanager
def _attempt(what: str, errors: list[str]) -> Iterator[None]:
    """A wrong guess can raise anything, and an import can exit."""
    try:
        yield
    except (Exception, SystemExit) as error:  # noqa: BLE001
        errors.append(f"{what}: {error!r}")


def candidates(modules: Sequence[str], errors: list[str]) -> list[Candidate]:
    kinds, found = [], []
    for name in modules:
        with _attempt(name, errors):
            kinds += _classes(name)
    for kind in kinds:
        with _attempt(kind.__name__, errors), torch.device("meta"):
            args = _arguments(kind)
            empty = kind(**args)
            parameters = sum(parameter.numel() for parameter in empty.parameters())
            if parameters <= _MOST_PARAMETERS:
                found.append(Candidate((len(list(empty.modules())), parameters), kind, args))
    return sorted(found, key=lambda candidate: candidate.size, reverse=True)


def _classes(module: str) -> list[Any]:
    members = inspect.getmembers(importlib.import_module(module), inspect.isclass)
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
    widths = [getattr(layer, name, None) for name in ("in_features", "input_size", "embed_dim")]
    return [shape for width in widths if isinstance(width, int) for shape in ((4, 64, width), (64, width))]


def first_model(modules: Sequence[str]) -> dict[str, object]:
    errors = ["none of them has a layer whose input is known"]
    for _, kind, args in candidates(modules, errors):
        with _attempt(kind.__name__, errors):
            model = kind(**args)
            model.eval()
            for written, value in dict(islice(_inputs(model), _MOST_INPUTS)).items():
                with _attempt(f"{kind.__name__} on {written}", errors):
                    model(value)
                    return {"module": kind.__module__, "name": kind.__name__, "args": args, "inputs": [written]}
    sys.exit(errors[-1])


if __name__ == "__main__":
    sys.path.insert(0, sys.argv[1])
    torch.set_grad_enabled(False)
    print(f"\n{json.dumps(first_model(sys.argv[2:]))}")
