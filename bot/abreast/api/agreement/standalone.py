"""The program `check.pyz`. It holds what an engine's own tool wrote to abreast's rules, with numpy alone."""

import json
import math
import sys
from collections.abc import Iterator
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace
from typing import Any

from abreast.api.agreement import one_tensor
from abreast.api.agreement.floats import first_nan, is_float
from abreast.api.agreement.pairing import Pair
from abreast.worker import tensor_files
from abreast.worker.tensors import TEXT, Tensor, byte_size

RULES = "check.json"
_WRONG, _CANNOT_TELL = 1, 2


def problems(rules: dict[str, Any], folder: Path, stem: str) -> Iterator[str]:
    """Of the outputs whose files begin with `stem`."""

    def read(entry: dict[str, Any], file: str) -> Tensor:
        like = Tensor(entry["dtype"], tuple(entry["shape"]), b"", entry["name"])
        return tensor_files.read(folder / file, like)

    got = [read(entry, f"{stem}-{entry['file']}") for entry in rules["outputs"]]
    for tensor in got:
        if tensor.dtype != TEXT and len(tensor.data) != byte_size(tensor.dtype, math.prod(tensor.shape)):
            yield f"An output has {len(tensor.data)} bytes, which is not the size of {tensor.signature}."
            return
    if rules["refuse-nan"] and (nan := first_nan(got)):
        yield nan
    pairs: list[tuple[Pair, Any]] = []
    for position, entry in enumerate(rules["expected"]):
        right = read(entry, entry["file"])
        if entry["output"] is None:
            yield f"Output {position} is missing."
            continue
        own = got[entry["output"]]
        if rules["signless"] and right.dtype == f"u{own.dtype}":
            own = replace(own, dtype=right.dtype)
        pairs.append((Pair(position, own, right), SimpleNamespace(**entry["limits"])))
    scores = [pair for pair, _ in pairs if is_float(pair.right)]
    for pair, limits in pairs:
        if problem := one_tensor.difference(pair, limits, rules["precision"], scores).problem:
            yield f"{pair.title}: {problem}"


def main() -> None:
    folder = Path(sys.argv[0]).parent
    rules = json.loads((folder / RULES).read_text(encoding="utf-8"))
    if found := list(problems(rules, folder, "got")):
        print("\n".join(found), file=sys.stderr)
        sys.exit(_WRONG)
    if rules["beyond-one-call"]:
        print(
            f"This one call is right, but it cannot show what abreast found: {rules['beyond-one-call']}",
            file=sys.stderr,
        )
        sys.exit(_CANNOT_TELL)
    print("The outputs are within abreast's tolerance.")
