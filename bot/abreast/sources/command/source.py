from abreast.api import Builder, CommandProgram, Program, Source
from abreast.api.benchmark import AnyBenchmark


class CommandSource(Source):
    key = "command"
    formats = (CommandProgram,)

    def fetch(self, benchmark: AnyBenchmark, builder: Builder, to_run: bool) -> Program:
        return CommandProgram(tuple(benchmark.options.command or ()), benchmark.options.results)
