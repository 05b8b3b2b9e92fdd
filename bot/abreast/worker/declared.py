"""The inputs that a model's file declares, and which tensors go to each."""

from collections.abc import Sequence
from dataclasses import dataclass, replace

from abreast.worker import tensors
from abreast.worker.interface import Context, Task, TaskError
from abreast.worker.tensors import Tensor

SEEDED_SEQUENCE_LENGTH = 2


@dataclass(frozen=True)
class Declared:
    name: str
    written: str = ""
    """Its type, as the model's format writes it."""
    dtype: str = ""
    """Empty if it is no tensor of a type and a rank that are known."""
    shape: tuple[int | str, ...] = ()
    """A dynamic dimension is given by its name, which may be empty."""
    is_sequence: bool = False
    is_optional: bool = False


def input_name(tensor: Tensor) -> str:
    """The tensor "frames.0" of a sequence belongs to the input "frames"."""
    if tensor.item is None:
        return tensor.name
    return tensor.name.removesuffix(f".{tensor.item}")


def as_sequence(items: Sequence[Tensor], name: str) -> list[Tensor]:
    return [replace(tensor, name=name and f"{name}.{at}", item=at) for at, tensor in enumerate(items)]


def labelled(given: Sequence[Tensor], declared: Declared) -> list[Tensor]:
    """The tensors of one input, under its name."""
    if declared.is_sequence:
        return as_sequence(given, declared.name)
    if len(given) != 1 or given[0].item is not None:
        raise TaskError(f'The input "{declared.name}" is {declared.written}, and no sequence. Give it one tensor.')
    return [replace(given[0], name=declared.name)]


def grouped(given: Sequence[Tensor]) -> list[list[Tensor]]:
    """A list for each input: its one tensor, or those of its sequence."""
    groups: list[list[Tensor]] = []
    for tensor in given:
        if tensor.item and groups:
            groups[-1].append(tensor)
        else:
            groups.append([tensor])
    return groups


def by_position(groups: Sequence[list[Tensor]], declared: Sequence[Declared]) -> dict[str, list[Tensor]]:
    """If there are fewer than the model takes, its last optional inputs go without."""
    taking = list(declared)
    for wanted in reversed(declared):
        if wanted.is_optional and len(taking) > len(groups):
            taking.remove(wanted)
    if len(taking) != len(groups):
        fix = "Correct `inputs`."
        if any(wanted.is_sequence for wanted in declared):
            fix = 'Write a sequence as a list within the list, as in inputs = [["2xf32", "2xf32"]].'
        names = ", ".join(wanted.name for wanted in declared)
        raise TaskError(f"The model takes {len(declared)} inputs ({names}), but got {len(groups)}. {fix}")
    return {wanted.name: group for wanted, group in zip(taking, groups, strict=True)}


def seeded_input(declared: Declared, seed: Sequence[int], floats: Sequence[float] | None = None) -> list[Tensor]:
    """Each of its dimensions has a size by now. `floats` is their range."""
    span = (floats[0], floats[1]) if floats and not tensors.is_integer(declared.dtype) else None
    shape = [int(size) for size in declared.shape]
    if not declared.is_sequence:
        return labelled([tensors.seeded(declared.dtype, shape, seed, span)], declared)
    items = [tensors.seeded(declared.dtype, shape, [*seed, at], span) for at in range(SEEDED_SEQUENCE_LENGTH)]
    return labelled(items, declared)


@dataclass(frozen=True)
class SeedInputs(Task[None]):
    inputs: tuple[Declared, ...]
    seed: int
    floats: list[float] | None

    def run(self, context: Context) -> None:
        made = []
        for position, declared in enumerate(self.inputs):
            made += seeded_input(declared, [self.seed, position], self.floats)
        tensors.save(made, context.out / tensors.FILE)
