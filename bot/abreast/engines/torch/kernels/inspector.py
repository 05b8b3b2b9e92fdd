"""Where replacement kernels enter a run."""

from collections import defaultdict
from collections.abc import Mapping, Sequence

from abreast import terminal
from abreast.api.benchmark import AnyBenchmark
from abreast.engines.torch.kernels import in_models
from abreast.engines.torch.kernels.examination import Examination
from abreast.engines.torch.kernels.in_models import inspection_of
from abreast.engines.torch.kernels.removed import folder_of, removed_kernels
from abreast.engines.torch.worker.tasks import Kernel
from abreast.run import driver
from abreast.run.comparison import Comparison
from abreast.run.inspector import Findings, Inspector
from abreast.run.trial import Trial
from abreast.timing import locks, placement


class KernelInspector(Inspector):
    def before_run(self, trial: Trial) -> Trial:
        if folder_of(trial.benchmark) is None:
            return trial
        return driver.attempt(trial, "run", lambda _builder: in_models.attach(trial))

    def after_validation(self, trial: Trial) -> Trial:
        inspection = inspection_of(trial)
        if inspection is None:
            return trial
        if trial.checked and trial.checked.against != "runs":
            trial = driver.attempt(trial, "check", lambda _builder: in_models.check_gradients(trial, inspection))
        trial = in_models.blame(trial, inspection)
        if trial.side.name == "head":
            trial = in_models.survey(trial, inspection_of(trial) or inspection)
        return trial

    def placeholders(self, benchmarks: Sequence[AnyBenchmark]) -> list[str]:
        if any(map(folder_of, benchmarks)):
            return [f"kernel:*/default/{benchmarks[0].target}"]
        return []

    def examine(self, findings: Findings) -> list[Comparison]:
        by_folder: dict[tuple[Kernel, ...], list[Comparison]] = defaultdict(list)
        for comparison in findings.comparisons:
            if inspection := inspection_of(comparison.head):
                by_folder[inspection.kernels].append(comparison)
        to_time = []
        for kernels, models in by_folder.items():
            first = models[0].head.benchmark
            prefix = f"{kernels[0].file.parents[1].name}." if len(by_folder) > 1 else ""
            with terminal.group(f"{first.target}: examining kernels"), locks.reserve_for([first]) as reserved:
                cores = placement.divide(reserved, first.variant, placement.topology())[0]
                to_time += Examination(models, findings, cores, prefix).of_all(kernels)
        return to_time

    def removed(
        self,
        pairs: Sequence[tuple[AnyBenchmark, AnyBenchmark]],
        on_head: Sequence[AnyBenchmark],
        aliases: Mapping[str, str],
    ) -> list[AnyBenchmark]:
        return removed_kernels(pairs, on_head, aliases)
