from collections.abc import Sequence
from pathlib import PurePath
from statistics import fmean

from abreast.api import Artifact, CommandProgram, Engine, EngineOptions, Figures, InputError, Step
from abreast.api.benchmark import AnyBenchmark
from abreast.engines.command.worker.tasks import LoadCommand
from abreast.worker import Loader
from abreast.worker.requests import Called


class Command(Engine[EngineOptions, CommandProgram]):
    name = "command"
    accepts = (CommandProgram,)
    workers = ("abreast.engines.command.worker",)
    extras = ()
    measures_itself = True
    runs_torchbench = True

    def load(self, benchmark: AnyBenchmark, program: CommandProgram, inputs: Artifact) -> Step[Loader]:
        glob, variant = program.results, benchmark.variant
        if glob and (PurePath(glob).is_absolute() or ".." in PurePath(glob).parts):
            raise InputError(
                f'results = "{glob}" leaves the checkout, so the sides would share it. Give a path inside.'
            )
        variables = {
            "OMP_NUM_THREADS": str(variant.threads),
            "ABREAST_MODEL_DIR": str(benchmark.folder),
            "ABREAST_DEVICE": benchmark.device,
            "ABREAST_THREADS": str(variant.threads),
            "ABREAST_BATCH_SIZE": str(variant.batch_size or ""),
        }
        return Step(LoadCommand(program.command, glob, variables | benchmark.options.env))

    def figures(self, benchmark: AnyBenchmark, calls: Sequence[Called]) -> Figures:
        from abreast.engines.command import results  # Its readers of other tools' files are slow to import.

        if benchmark.options.results is None:
            return results.of_time(fmean(call.seconds for call in calls))
        files = sorted({file for call in calls for file in call.evidence.files})
        return results.read(benchmark.root, benchmark.options.results, files)
