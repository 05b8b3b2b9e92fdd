"""The findings on replacement kernels, and their score."""

import math
import statistics
from collections.abc import Sequence

from abreast.schema.report import KernelScore, KernelVerdict, Shard
from abreast.schema.results import Results

_WORST_FIRST = ("failed", "passed", "untested")


def kernels(results: Sequence[Results], shards: Sequence[Shard]) -> list[KernelVerdict]:
    """Each kernel once for each target. Shards see different models, and a failure in any of them stands."""
    required = {shard.target: shard.required for shard in shards}
    found: dict[tuple[str, str], KernelVerdict] = {}
    for file in results:
        for finding in file.kernels:
            kernel = KernelVerdict(**dict(finding), target=file.target, required=required[file.target])
            if finding.status == "failed":
                cause = "shared-failure" if finding.fails_on_base else "failure"
                kernel = kernel.model_copy(update={"causes": [cause]})
            if not 0 < (finding.speedup or 0) < math.inf:
                kernel = kernel.model_copy(update={"speedup": None})
            if other := found.get((file.target, kernel.name)):
                worst = min(other, kernel, key=_rank)
                kernel = worst.model_copy(update={"models": sorted({*other.models, *kernel.models})})
            found[file.target, kernel.name] = kernel
    return sorted(found.values(), key=lambda kernel: (_rank(kernel), kernel.speedup or math.inf))


def _rank(kernel: KernelVerdict) -> tuple[int, bool]:
    return _WORST_FIRST.index(kernel.status), kernel.fails_on_base


def score(found: Sequence[KernelVerdict]) -> KernelScore | None:
    """A wrong kernel's speed counts for nothing."""
    if not found:
        return None
    passed = [kernel for kernel in found if kernel.status == "passed"]
    tested = sum(kernel.status != "untested" for kernel in found)
    speedups = [kernel.speedup for kernel in passed if kernel.speedup]
    return KernelScore(
        passed=len(passed),
        tested=tested,
        pass_rate=len(passed) / tested if tested else None,
        speedup=statistics.geometric_mean(speedups) if speedups else None,
    )
