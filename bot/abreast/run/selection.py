"""Which benchmarks a run has, on each side."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace

from abreast.api.benchmark import AnyBenchmark
from abreast.compare.aliases import renamed
from abreast.run.request import RunRequest
from abreast.schema.errors import AbreastError, InputError
from abreast.schema.names import ANY_MODEL
from abreast.schema.settings.config import CONFIG_NAME, Config, read_config
from abreast.suite import select
from abreast.suite.expand import check_names, expand
from abreast.suite.find import find_models
from abreast.suite.network import pins
from abreast.suite.values import check_files


@dataclass(frozen=True)
class BaseListing:
    """What base has of the target. Making it runs nothing of base's."""

    config: Config
    target: str  # Its name on base.
    kept: dict[str, AnyBenchmark] = field(default_factory=dict)  # What head has too, by head's id.
    gone: list[AnyBenchmark] = field(default_factory=list)  # What head lacks, of what was asked for.
    notes: list[str] = field(default_factory=list)  # They matter only if base runs.


@dataclass(frozen=True)
class Selection:
    config: Config
    head: list[AnyBenchmark]  # This shard's.
    asked: list[str]  # The ids of all shards.
    elsewhere: list[str]  # The ids of head's other benchmarks, asked for or not.
    timed: frozenset[str]  # The ids of those of this shard that must be timed.
    unmatched: list[str]
    notes: list[str]
    base: BaseListing | None = None  # None if there is no base, or if `base_error` says why it has no list.
    base_error: str | None = None

    def on_base(self, benchmark: AnyBenchmark) -> AnyBenchmark | None:
        if self.base is None:
            return None
        return self.base.kept.get(benchmark.id)


def choose(request: RunRequest) -> Selection:
    config = read_config(request.head.path / CONFIG_NAME)
    index, count = select.parse_shard(request.shard)
    models = find_models(config, request.head.path)
    check_names(config, models)
    target = config.target(request.target)
    everything = expand(config, request.target, models, request.head.path, request.settings)
    asked = select.narrowed(everything, _globs(request))
    own = select.shard(asked, index, count)
    if not (target.setup or config.setup):  # Else `setup` may yet make the files.
        check_files(own)
    pins.read_lock(request.head.path / pins.LOCK_NAME)  # A mistake in it would fail both sides alike.
    ids = {benchmark.id for benchmark in own}
    chosen = Selection(
        config,
        head=own,
        asked=[benchmark.id for benchmark in asked],
        elsewhere=[benchmark.id for benchmark in everything if benchmark.id not in ids],
        timed=frozenset(benchmark.id for benchmark in own if _is_timed(benchmark, request, config)),
        unmatched=select.unmatched_globs(target, everything),
        notes=[],
    )
    if not asked and request.models:
        chosen.notes.append(f"{request.target} has no model that matches {', '.join(request.models)}.")
    elif not asked:
        chosen.notes.append(f"{request.target} has no model.")
    if request.base is None:
        return chosen
    try:
        return replace(chosen, base=_list_base(request, config, everything))
    except AbreastError as error:
        return replace(chosen, base_error=str(error).replace(f"{request.base.path}/", ""))


def _is_timed(benchmark: AnyBenchmark, request: RunRequest, config: Config) -> bool:
    options = benchmark.options
    if request.mode == "compile" or options.skip or options.compile_only:
        return False
    if options.golden.latency is not None:
        return True
    return options.measure and (request.mode == "measure" or config.target(request.target).always_time)


def _globs(request: RunRequest) -> Sequence[str]:
    # A kernel's own row takes its inputs from all the models.
    if any(glob.startswith("kernel:") for glob in request.models):
        return ()
    return request.models


def _list_base(request: RunRequest, config: Config, on_head: Sequence[AnyBenchmark]) -> BaseListing:
    assert request.base is not None
    root, notes = request.base.path, []
    if not root.is_dir():
        raise InputError(f"{root}: there is no such folder. Check base out there.")
    if (root / CONFIG_NAME).exists():
        before = read_config(root / CONFIG_NAME)
    else:
        notes.append(f"Base has no {CONFIG_NAME}, so it ran with head's.")
        there = [
            suite for suite in config.suites if not isinstance(suite, str) or ":" in suite or (root / suite).is_dir()
        ]
        before = config.model_copy(update={"suites": there})
    target = _name_on_base(request.target, config, before)
    if target not in before.targets:
        return BaseListing(before, target)

    on_base = expand(before, target, find_models(before, root), root, request.settings)
    # One lock file holds for both sides, so that a URL gives them the same bytes.
    on_base = [replace(benchmark, locked_in=request.head.path) for benchmark in on_base]
    kept, lost = _join(on_base, on_head, config.aliases)
    gone = select.narrowed([replace(benchmark, target=request.target) for benchmark in lost], _globs(request))
    pairs = [(kept[head.id], head) for head in select.narrowed(on_head, _globs(request)) if head.id in kept]
    if pairs and (inspector := pairs[0][0].engine.inspector()):
        gone += inspector.removed(pairs, on_head, config.aliases)
    return BaseListing(before, target, kept, gone, notes)


def _name_on_base(target: str, head: Config, base: Config) -> str:
    if target in base.targets:
        return target
    for old in base.targets:
        if old not in head.targets and renamed(ANY_MODEL + old, head.aliases) == ANY_MODEL + target:
            return old
    return target


def _join(
    on_base: Sequence[AnyBenchmark], on_head: Sequence[AnyBenchmark], aliases: Mapping[str, str]
) -> tuple[dict[str, AnyBenchmark], list[AnyBenchmark]]:
    """Base's benchmarks by head's ids, and those left over. An alias joins only two that have no namesake."""
    known = {benchmark.id for benchmark in on_head}
    kept = {benchmark.id: benchmark for benchmark in on_base if benchmark.id in known}
    lost = []
    for benchmark in on_base:
        if benchmark.id in known:
            continue
        name = renamed(benchmark.id, aliases)
        if name in known and name not in kept:
            kept[name] = benchmark
        else:
            lost.append(benchmark)
    return kept, lost
