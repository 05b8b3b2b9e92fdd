"""What a job owes, as both sides' files say it. Nothing has run yet."""

from abreast.api.benchmark import AnyBenchmark
from abreast.compare.loosening import Asked, loosened_options
from abreast.run.checks.own import check_for
from abreast.run.request import RunRequest
from abreast.run.selection import Selection
from abreast.schema.results import Manifest


def manifest_of(request: RunRequest, selection: Selection) -> Manifest:
    own = [benchmark.id for benchmark in selection.head]
    on_base = []
    if selection.base:
        on_base = [name for name in selection.asked if name in selection.base.kept]
        on_base += [benchmark.id for benchmark in selection.base.gone]
    return Manifest(
        target=request.target,
        mode=request.mode,
        shard=request.shard,
        models=list(request.models),
        head=request.head.commit,
        base=request.base.commit if request.base else None,
        on_head=selection.asked,
        on_base=on_base,
        own=own,
        timed=[name for name in own if name in selection.timed],
        unmatched=selection.unmatched,
        loosened=_loosened(selection),
    )


def _loosened(selection: Selection) -> dict[str, list[str]]:
    found = {}
    for head in selection.head:
        base = selection.on_base(head)
        if base is None:
            continue
        changes = loosened_options(_asked(base), _asked(head))
        if not head.options.skip and base.engine is head.engine:
            changes += head.settings.loosened(base.settings)
        if changes:
            found[head.id] = changes
    return found


def _asked(benchmark: AnyBenchmark) -> Asked:
    return Asked(benchmark.options, check_for(benchmark, has_base=True))
