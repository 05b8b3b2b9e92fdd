"""The inputs of a model whose file declares them, as ONNX and MLIR do."""

from collections.abc import Sequence

from abreast.api import InputError, Needs, Step
from abreast.api.benchmark import AnyBenchmark
from abreast.api.steps import NUMPY
from abreast.schema.errors import suggestion
from abreast.schema.settings.model import blamed_on
from abreast.sources import dims
from abreast.worker import Task, TaskError, Tensor
from abreast.worker.declared import Declared, SeedInputs, by_position, grouped, input_name, labelled, seeded_input
from abreast.worker.tensors import seed_of


def example_inputs(benchmark: AnyBenchmark, declared: Sequence[Declared], needs: Needs) -> Step[Task[None]]:
    """`needs` are those of the source's other steps, so that one fork server does them all."""
    known = dims.sizes(benchmark, declared, {})
    with blamed_on("inputs", benchmark.folder, benchmark.root):
        static = tuple(dims.with_sizes(wanted, known) for wanted in declared)
    task = SeedInputs(static, benchmark.options.seed, benchmark.options.input_range)
    return Step(task, Needs((NUMPY,)) | needs, cacheable=True)


def arrange(benchmark: AnyBenchmark, declared: Sequence[Declared], inputs: Sequence[Tensor]) -> list[Tensor]:
    """In the model's order, and under its names. What a table leaves out is seeded, unless it is optional."""
    table = benchmark.options.inputs
    with blamed_on("inputs", benchmark.folder, benchmark.root):
        try:
            if isinstance(table, dict):
                empty = [name for name, entry in table.items() if entry == []]
                groups = _by_name(grouped(inputs), declared, empty)
            else:
                groups = _of_list(grouped(inputs), declared)
            given = {one.name: labelled(groups[one.name], one) for one in declared if one.name in groups}
        except TaskError as error:
            raise InputError(str(error)) from None
    known = dims.sizes(benchmark, declared, given)
    arranged = []
    for wanted in declared:
        if wanted.name in given:
            arranged += given[wanted.name]
        elif not wanted.is_optional:
            with blamed_on("inputs", benchmark.folder, benchmark.root):
                static = dims.with_sizes(wanted, known)
            arranged += seeded_input(
                static, [benchmark.options.seed, seed_of(wanted.name)], benchmark.options.input_range
            )
    return arranged


def _by_name(
    groups: Sequence[list[Tensor]], declared: Sequence[Declared], empty: Sequence[str] = ()
) -> dict[str, list[Tensor]]:
    """`empty` are the names of sequences that have no tensor."""
    found: dict[str, list[Tensor]] = {name: [] for name in empty}
    for group in groups:
        name = input_name(group[0])
        if name in found:
            raise InputError(f'it has "{name}" twice. Remove one.')
        found[name] = group
    names = [wanted.name for wanted in declared]
    for name in found:
        if name not in names:
            free = [other for other in names if other not in found]
            raise InputError(f'the model has no input "{name}". {suggestion(name, free or names)}')
    return found


def _of_list(groups: Sequence[list[Tensor]], declared: Sequence[Declared]) -> dict[str, list[Tensor]]:
    """The arrays of an .npz file go by their names, and the other entries fill the remaining places in order."""
    names = [wanted.name for wanted in declared]
    places = {at: names.index(group[0].name) for at, group in enumerate(groups) if group[0].name in names}
    is_in_order = len(groups) == len(names) and all(at == place for at, place in places.items())
    if not places or is_in_order:
        return by_position(groups, declared)
    found = _by_name([group for group in groups if group[0].name], declared)
    unnamed = [group for group in groups if not group[0].name]
    remaining = [wanted for wanted in declared if wanted.name not in found]
    required = [wanted.name for wanted in remaining if not wanted.is_optional]
    if len(required) > len(unnamed):
        raise InputError(f'it lacks the input "{required[len(unnamed)]}". Add it.')
    if len(unnamed) > len(remaining):
        raise InputError(
            f"the model takes {len(names)} inputs ({', '.join(names)}), but got {len(groups)}. Remove some."
        )
    return found | by_position(unnamed, remaining)
