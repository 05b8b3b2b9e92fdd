"""Which benchmarks a run has, on each side."""

from dataclasses import dataclass, field, replace

from abreast.compare.aliases import renamed
from abreast.run.request import RunRequest
from abreast.schema.config import CONFIG_NAME, Config, read_config
from abreast.schema.errors import AbreastError
from abreast.suite import select
from abreast.suite.benchmark import Benchmark
from abreast.suite.expand import check_names, expand
from abreast.suite.find import find_models
from abreast.suite.values import check_files


@dataclass(frozen=True)
class Selection:
    config: Config
    head: list[Benchmark]  # This shard's.
    elsewhere: list[str]  # The ids of head's other benchmarks.
    base_config: Config | None = None  # None if base is not to be prepared.
    base: dict[str, Benchmark] = field(default_factory=dict)  # By head's id.
    gone: list[Benchmark] = field(default_factory=list)  # What base has and head lacks. The first shard tells.
    base_error: str | None = None
    notes: list[str] = field(default_factory=list)


def choose(request: RunRequest) -> Selection:
    config = read_config(request.head.path / CONFIG_NAME)
    index, count = select.parse_shard(request.shard)
    models = find_models(config, request.head.path)
    check_names(config, models)
    everything = expand(config, request.target, models, request.head.path, request.settings)
    # A kernel's own row takes its inputs from all the models.
    asked = select.narrowed(
        everything, () if any(glob.startswith("kernel:") for glob in request.models) else request.models
    )
    own = select.shard(asked, index, count)
    if not (config.target(request.target).setup or config.setup):  # Else `setup` may yet make the files.
        check_files(own)
    ids = {one.id for one in own}
    chosen = Selection(config, own, [one.id for one in everything if one.id not in ids])
    if not asked:
        chosen.notes.append(
            f"{request.target} has no model{' that matches ' * bool(request.models)}{', '.join(request.models)}."
        )
    if request.base is None or request.mode == "validate":
        return chosen
    try:
        base_config, before = _of_base(request, config, chosen.notes)
    except AbreastError as error:
        return replace(chosen, base_error=str(error).replace(f"{request.base.path}/", ""))
    by_id = {renamed(one.id, config.aliases): one for one in before}
    known = {one.id for one in everything}
    gone = [one for name, one in by_id.items() if name not in known] if index == 1 else []
    return replace(chosen, base_config=base_config, base=by_id, gone=select.narrowed(gone, request.models))


def _of_base(request: RunRequest, config: Config, notes: list[str]) -> tuple[Config, list[Benchmark]]:
    assert request.base is not None
    root = request.base.path
    if (root / CONFIG_NAME).exists():
        config = read_config(root / CONFIG_NAME)
    else:
        notes.append(f"Base has no {CONFIG_NAME}, so it ran with head's.")
        there = [one for one in config.suites if not isinstance(one, str) or ":" in one or (root / one).is_dir()]
        config = config.model_copy(update={"suites": there})
    if request.target not in config.targets:
        return config, []
    return config, expand(config, request.target, find_models(config, root), root, request.settings)
