"""`abreast ops`: the aten operators that a model runs, in plain eager on the CPU."""

from contextlib import closing
from pathlib import Path

from abreast import cache, terminal
from abreast.run import kernels_in_models, torch_tasks
from abreast.run.attempt import Attempt
from abreast.run.build import build
from abreast.run.side import Side
from abreast.schema.config import CONFIG_NAME, Config, Target, read_config
from abreast.schema.errors import AbreastError, InputError, MachineError, suggestion
from abreast.schema.torch_options import Ops
from abreast.sides.checkout import Checkout
from abreast.sides.environment import SetupError
from abreast.suite.benchmark import Benchmark
from abreast.suite.expand import expand
from abreast.suite.find import FoundModel, find_models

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
    plain = config.model_copy(update={"targets": {_TARGET: Target(engine="torch", models=["*"])}})
    every = {one.case: one for one in expand(plain, _TARGET, [found], root) if not one.options.skip}.values()
    if not every:
        raise InputError(f"{found.name} does not run on PyTorch, so it has no aten operators. Give a PyTorch model.")
    cases = [one for one in every if "large" not in one.options.tags] or list(every)
    with cache.scratch() as home:
        try:
            side = Side("head", Checkout.at(root), config.setup, config.python_path, home)
        except SetupError as error:
            raise MachineError(str(error)) from None
        with closing(side), terminal.activity(f"Tracing {found.name}"):
            traces = [passes for one in cases for passes in _passes(one, side)]
    return Ops(**{name: sorted({op for one in traces for op in one.get(name, [])}) for name in Ops.model_fields})


def _passes(benchmark: Benchmark, side: Side) -> list[dict[str, list[str]]]:
    attempt, traces = Attempt(benchmark, side), []
    build(attempt)
    if attempt.ok:
        with attempt.at("run"):
            for mode in kernels_in_models.modes(attempt):
                traces.append(torch_tasks.ask(attempt, "operators", torch_tasks.PLAIN | {"mode": mode})["passes"])
    if attempt.failure:
        where = f"{benchmark.model}/{benchmark.case}"
        raise ModelError(f"{where} failed at {attempt.stage}: {attempt.failure}\n{attempt.failure.log}".strip())
    if len(traces) == 1 and "gradients" in attempt.facts:
        terminal.log(f"{benchmark.model}/{benchmark.case}: its backward pass is {attempt.facts['gradients']}")
    return traces
