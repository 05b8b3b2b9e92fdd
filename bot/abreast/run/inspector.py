"""How an engine adds checks that need the driver itself, as PyTorch does for replacement kernels."""

from abc import ABC, abstractmethod
from collections.abc import Mapping, Sequence
from typing import Protocol

from abreast.api.benchmark import AnyBenchmark
from abreast.run.comparison import Comparison
from abreast.run.request import RunRequest
from abreast.run.trial import Trial
from abreast.schema.results import KernelFinding
from abreast.schema.settings.config import Target


class Findings(Protocol):
    """The job, as an inspector sees it once every benchmark has been validated."""

    request: RunRequest
    target: Target

    @property
    def comparisons(self) -> Sequence[Comparison]: ...

    def validate_base(self, comparison: Comparison) -> Comparison:
        """With base, if it has none yet and base has the benchmark. The caller holds the device."""

    def update(self, comparison: Comparison) -> None: ...

    def add_kernel(self, finding: KernelFinding) -> None: ...

    def note(self, *notes: str) -> None: ...


class Inspector(ABC):
    @abstractmethod
    def before_run(self, trial: Trial) -> Trial: ...

    @abstractmethod
    def after_validation(self, trial: Trial) -> Trial:
        """It has passed its check, or failed that or its run."""

    @abstractmethod
    def placeholders(self, benchmarks: Sequence[AnyBenchmark]) -> list[str]:
        """Ids that are pending until `examine` has said which further benchmarks there are."""

    @abstractmethod
    def examine(self, findings: Findings) -> list[Comparison]:
        """Gives the further benchmarks. They have passed their checks, and are to be timed."""

    @abstractmethod
    def removed(
        self,
        pairs: Sequence[tuple[AnyBenchmark, AnyBenchmark]],
        on_head: Sequence[AnyBenchmark],
        aliases: Mapping[str, str],
    ) -> list[AnyBenchmark]:
        """The further benchmarks that base has and head lacks. A pair is one benchmark on base and on head."""
