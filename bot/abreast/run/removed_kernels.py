"""The replacement kernels that base has and head lacks."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

from abreast.compare.aliases import renamed
from abreast.schema.errors import InputError
from abreast.schema.model import Options
from abreast.suite.benchmark import Benchmark
from abreast.suite.kernel_folders import kernels_of


def removed_kernels(
    pairs: Sequence[tuple[Benchmark, Benchmark]], on_head: Sequence[Benchmark], aliases: Mapping[str, str]
) -> list[Benchmark]:
    """Each as the benchmark that would have timed it. A pair is one benchmark on base and on head."""
    try:
        before, after = _kernels(base for base, _ in pairs), _kernels(on_head)
    except InputError:
        # `setup` may yet make the folder. If it does not, each model that names it fails with this error.
        return []
    if not before:
        return []
    several = len({folder for folder, _ in before}) > 1 or len({folder for folder, _ in after}) > 1

    def row(folder: str, name: str) -> Benchmark:
        if several:
            name = f"{folder}.{name}"
        return replace(pairs[0][1], model=f"kernel:{name}", case="default", labels={}, options=Options())

    present = {row(*kernel).id for kernel in after}
    rows = [row(*kernel) for kernel in before]
    return [old for old in rows if old.id not in present and renamed(old.id, aliases) not in present]


def _kernels(benchmarks: Iterable[Benchmark]) -> list[tuple[str, str]]:
    """The name of each kernel's folder, and its own."""
    users = {(benchmark.options.kernels, benchmark.folder): benchmark for benchmark in benchmarks}
    return sorted(
        {(kernel.file.parents[1].name, kernel.name) for user in users.values() for kernel in kernels_of(user)}
    )
