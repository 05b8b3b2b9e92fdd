"""Two versions of a library, with a model for each of its classes. One job then answers many questions."""

import textwrap

from abreast.compare.judge import judge
from tests.support import config, model, run

_START = "import random, time, torch, types\nfrom torch import nn\nimport torch.nn.functional as F\n"


def side(bodies, toml, engine, keys):
    files = config(engine, keys)
    classes = [f"class {name}(nn.Module):\n{textwrap.indent(_body(body), '    ')}\n" for name, body in bodies.items()]
    for name in bodies:
        own = toml.get(name, 'inputs = ["4x8xf32"]')
        files |= model(name, f'torch = "model.py:{name}"\n{own}\n', model_py=f"from lib import {name}\n")
    return files | {"lib.py": _START + "".join(classes)}


def _body(text):
    """Lines that start with `init:` belong to __init__, and the rest to forward(self, x, *more)."""
    lines = textwrap.dedent(text).strip().splitlines()
    init = [line.removeprefix("init: ") for line in lines if line.startswith("init: ")]
    forward = [line for line in lines if not line.startswith("init: ")]
    parts = ["def __init__(self):", *map(_indented, ["super().__init__()", *init])]
    return "\n".join([*parts, "def forward(self, x, *more):", *map(_indented, forward)])


def _indented(line):
    return f"    {line}"


def compared(
    home, changes, *, toml=None, engine="torch", keys="", mode="validate", files=None, head_files=None, **request
):
    """`changes` gives each class a body, the text to replace in it, and what with. Gives the `outputs` rows."""
    for name, (body, old, _) in changes.items():
        assert old in body, name
    base = side({name: body for name, (body, _, _) in changes.items()}, toml or {}, engine, keys)
    head = side({name: body.replace(old, new) for name, (body, old, new) in changes.items()}, toml or {}, engine, keys)
    results = run(home, head | (files or {}) | (head_files or {}), base | (files or {}), mode=mode, **request)
    return results, {row.model: row for row in judge([results]).rows if row.metric == "outputs"}


def assert_fails(row, *words, stage="check"):
    assert (row.verdict, row.stage, row.causes) == ("failed", stage, ["failure"]), f"{row.message}\n{row.log}"
    assert all(word in row.message[:160] for word in words), row.message


def assert_passes(row, outputs="match"):
    assert (row.verdict, row.outputs) == ("passed", outputs), f"{row.message}\n{row.log}"
