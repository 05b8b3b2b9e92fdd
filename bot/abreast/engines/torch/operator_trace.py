"""`abreast ops`: the aten operators that a model runs, in plain eager on the CPU."""

from dataclasses import replace
from pathlib import Path

from abreast import terminal
from abreast.api.benchmark import AnyBenchmark
from abreast.build.builder import StepBuilder
from abreast.engines.torch.engine import Torch
from abreast.engines.torch.kernels import in_models
from abreast.engines.torch.options import TorchOptions
from abreast.run import driver
from abreast.run.preparation import lone_side
from abreast.run.trial import Trial
from abreast.schema.errors import AbreastError, InputError, suggestion
from abreast.schema.settings.config import CONFIG_NAME, Config, Target, read_config
from abreast.schema.settings.model import Ops
from abreast.sides.side import Side
from abreast.suite.expand import expand
from abreast.suite.find import find_models
from abreast.suite.layout import FoundModel

_TARGET = "ops"


class ModelError(AbreastError):
    exit_status = 1


def find(root: Path, name: str) -> tuple[Config, FoundModel]:
    """A model of the config's suites, or the one in a folder, which needs no config."""
    is_folder = (root / name).is_dir()
    config = Config() if is_folder and not (root / CONFIG_NAME).exists() else read_config(root / CONFIG_NAME)
    models = {found.name: found for found in find_models(config, root)}
    if name not in models and is_folder:
        inside = find_models(Config(suites=[name]), root)
        if len(inside) != 1:
            raise InputError(f"{name}: it holds {len(inside)} models. Give one model's name or folder.")
        return config, inside[0]
    if name not in models:
        raise InputError(f'There is no model "{name}". {suggestion(name, models)}')
    return config, models[name]


def trace(root: Path, config: Config, found: FoundModel) -> Ops:
    """Over all its cases. Those tagged large count only if it has no other."""
    plain = config.model_copy(update={"targets": {_TARGET: Target(engine=Torch.name, models=["*"])}})
    benchmarks = expand(plain, _TARGET, [found], root)
    cases = list({benchmark.case: benchmark for benchmark in benchmarks if not benchmark.options.skip}.values())
    if not cases:
        raise InputError(f"{found.name} does not run on PyTorch, so it has no aten operators. Give a PyTorch model.")
    seen: dict[str, set[str]] = {name: set() for name in Ops.model_fields}
    with lone_side(root, config, Torch()) as side, terminal.activity(f"Tracing {found.name}"):
        for benchmark in [case for case in cases if "large" not in case.options.tags] or cases:
            _add_operators(replace(benchmark, settings=TorchOptions()), side, seen)
    return Ops(**{name: sorted(operators) for name, operators in seen.items()})


def _add_operators(benchmark: AnyBenchmark, side: Side, seen: dict[str, set[str]]) -> None:
    built = driver.advance(driver.begin(benchmark, side), "compile")
    where = f"{benchmark.model}/{benchmark.case}"

    def run(_builder: StepBuilder) -> Trial:
        modes, no_gradients = in_models.modes_of(built)
        for mode in modes:
            for name, operators in in_models.operators(built, mode).passes.items():
                seen[name].update(operators)
        if no_gradients:
            terminal.log(f"{where}: its backward pass is not checked, since {no_gradients}")
        return built

    trial = driver.attempt(built, "run", run)
    if trial.failure:
        raise ModelError(f"{where} failed at {trial.stage}: {trial.failure}\n{trial.failure.log}".strip())
