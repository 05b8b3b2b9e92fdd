from abreast.api import Builder, InputError, Program
from abreast.api.benchmark import AnyBenchmark
from abreast.api.programs import OperatorProgram
from abreast.sources.operator.worker.tasks import Operator
from abreast.sources.torch.source import TORCH, ModuleSource, template_of


class OperatorSource(ModuleSource):
    key = "operator"
    formats = (OperatorProgram,)
    takes_arguments = True

    def fetch(self, benchmark: AnyBenchmark, builder: Builder, to_run: bool) -> Program:
        template = template_of(benchmark)
        if template is None:
            raise InputError(
                f"{benchmark.folder / 'model.toml'}: arguments: an operator needs them. "
                'Add arguments = "([T([2, 3], f32)], {})".'
            )
        recipe = Operator(benchmark.options.operator or "", seed=benchmark.options.seed, arguments=template)
        return OperatorProgram(recipe, needs=TORCH)
