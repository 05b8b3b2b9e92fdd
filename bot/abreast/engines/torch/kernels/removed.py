"""The replacement kernels that base has and head lacks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from abreast.api.benchmark import AnyBenchmark
from abreast.compare.aliases import renamed
from abreast.engines.torch.options import TorchOptions
from abreast.schema.errors import InputError
from abreast.schema.settings.model import Options
from abreast.suite.layouts.kernel_folders import kernels_of


def removed_kernels(
    pairs: Sequence[tuple[AnyBenchmark, AnyBenchmark]], on_head: Sequence[AnyBenchmark], aliases: Mapping[str, str]
) -> list[AnyBenchmark]:
    """Each as the benchmark that would have timed it. A pair is one benchmark on base and on head."""
    try:
        before, after = _kernels(base for base, _ in pairs), _kernels(on_head)
    except InputError:
        # `setup` may yet make the folder. If it does not, each model that names it fails with this error.
        return []
    if not before:
        return []
    several = len({folder for folder, _ in before}) > 1 or len({folder for folder, _ in after}) > 1

    def row(folder: str, name: str) -> AnyBenchmark:
        if several:
            name = f"{folder}.{name}"
        return replace(pairs[0][1], model=f"kernel:{name}", case="default", labels={}, options=Options())

    present = {row(*kernel).id for kernel in after}
    rows = [row(*kernel) for kernel in before]
    return [old for old in rows if old.id not in present and renamed(old.id, aliases) not in present]


def _kernels(benchmarks: Iterable[AnyBenchmark]) -> list[tuple[str, str]]:
    """The name of each kernel's folder, and its own."""
    users = {(folder_of(benchmark), benchmark.folder): benchmark for benchmark in benchmarks}
    found = set()
    for (written, _), user in users.items():
        found |= {(kernel.file.parents[1].name, kernel.name) for kernel in kernels_of(user, written)}
    return sorted(found)


def folder_of(benchmark: AnyBenchmark) -> str | None:
    return benchmark.settings.kernels if isinstance(benchmark.settings, TorchOptions) else None
