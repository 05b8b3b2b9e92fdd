"""Inputs that a file gives as formulas over numpy's generator, as the tests of iree-test-suites' `torch_ops` do."""

from pathlib import Path
from typing import Annotated

import numpy as np
from pydantic import ConfigDict, Field

from abreast.schema.errors import InputError
from abreast.schema.files import read_json
from abreast.schema.records import Record, parse
from abreast.schema.sizes import MAX_DIMENSIONS, MAX_ELEMENTS
from abreast.worker.tensors import Tensor

FORMULAS = "run_module_io.json"


class _Formula(Record):
    shape: Annotated[list[Annotated[int, Field(ge=0)]], Field(max_length=MAX_DIMENSIONS)]
    dtype: Annotated[str, Field(pattern=r"^(float(16|32|64)|u?int(8|16|32|64)|bool)$")] = "float32"
    coeff: float = 1
    offset: float = 0


class _Argument(Record):
    formula: _Formula = Field(alias="Formula")


class Formulas(Record):
    """A test's other keys are its reader's."""

    model_config = ConfigDict(alias_generator=None)

    seed: Annotated[int, Field(ge=0, lt=1 << 32)] = 0
    flat_args: list[_Argument] | None = None


def read(path: Path) -> list[Tensor]:
    """All the inputs are drawn from one stream, in order."""
    data = read_json(path)
    if isinstance(data, dict):
        data = {key: data[key] for key in data.keys() & Formulas.model_fields}
    file = parse(Formulas, data, path)
    random, made = np.random.RandomState(file.seed), []
    for argument in file.flat_args or []:
        formula = argument.formula
        if np.prod(formula.shape, dtype=object) > MAX_ELEMENTS:
            raise InputError(f"{path.name}: an input has more than {MAX_ELEMENTS} elements. Make it smaller.")
        values = np.asarray(formula.coeff * random.rand(*formula.shape) + formula.offset)
        made.append(Tensor.of(values.astype(formula.dtype)))
    return made
