"""What a step is shown: its variables, its import path and its folder."""

import os
import shutil
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from abreast.api import Artifact, InputError, Needs, Step, flags
from abreast.api.benchmark import AnyBenchmark
from abreast.api.steps import NUMPY
from abreast.build import libraries, variables
from abreast.cache import digests, trees
from abreast.schema.settings.model import MODEL_NAME
from abreast.sides.processes import ServerSpec
from abreast.sides.side import Side
from abreast.worker import Loader
from abreast.worker.installation import Installation
from abreast.worker.server import Startup

_LARGEST_COPY = 16 << 20
_SAFE_BEFORE_A_FORK = ("abreast", "torch")


@dataclass(frozen=True)
class Sandbox:
    server: ServerSpec
    files: Mapping[str, Artifact]  # What is staged.
    cacheable: bool
    in_place: bool  # It works in the checkout, and not in its staged folder.
    sees_checkout: bool  # It can import from the checkout, or works there.
    import_roots: tuple[str, ...] = ()  # In the staged folder.
    lender: Installation | None = None
    borrowed: tuple[str, ...] = ()  # The packages that the side lacks.


def sandbox_for(
    step: Step[Any], benchmark: AnyBenchmark, side: Side, named: Iterable[Path] = (), tuned: bool = False
) -> Sandbox:
    """`named` are the model's fetched files. A `tuned` process has the allocator and OpenMP library of the variant."""
    needs, is_task = step.needs, not isinstance(step.work, Loader)
    lacking, lender = side.lacking(needs.requires), None
    if lacking and step.cacheable and is_task:
        lender = side.borrow(lacking)
    else:
        side.insist_on(lacking)

    given = side.python.environment.variables
    own = libraries.variables(benchmark, side.python) if tuned else benchmark.options.env
    settings = variables.matching(given, needs.variables) | benchmark.options.env
    cacheable = step.cacheable and not needs.unbounded and not _names_paths(settings, benchmark, needs.user_code)
    cacheable = cacheable and not _loads_libraries_of_the_repository(given, side)
    modules = [*(needed.module for needed in needs.requires), *needs.optional]
    is_narrowed = needs.user_code and benchmark.options.depends is not None
    sees_checkout = not cacheable or (needs.user_code and not is_narrowed) or side.takes_from_the_repository(modules)

    is_a_cached_task = cacheable and is_task
    if is_a_cached_task:
        given = variables.for_user_code(given) if needs.user_code else variables.for_tools(given, needs.variables)
    files, import_roots, hidden = dict(step.files), [], side.repository_entries
    if sees_checkout:
        hidden = ()
    else:
        given = _without_the_repository(given, side)
        if is_narrowed:
            files |= _depended_on(benchmark, named)
            import_roots = [root for root in side.python_path if not Path(root).is_absolute()]
    borrowed = [entry for entry in lender.path if not side.is_the_repositorys(entry)] if lender else []

    server = ServerSpec(
        side.python.environment.python,
        tuple(sorted((given | own).items())),
        side.checkout.path if sees_checkout else side.empty,
        Startup(_preload(needs, benchmark, is_a_cached_task), hidden, tuple(borrowed)),
    )
    return Sandbox(
        server,
        files,
        cacheable,
        in_place=not cacheable or (needs.user_code and sees_checkout),
        sees_checkout=sees_checkout,
        import_roots=tuple(import_roots),
        lender=lender,
        borrowed=tuple(needed.package for needed in lacking),
    )


def _preload(needs: Needs, benchmark: AnyBenchmark, is_a_cached_task: bool) -> tuple[str, ...]:
    """What the fork server imports once, so that its workers need not."""
    modules = set(needs.preload)
    if is_a_cached_task:
        if NUMPY in needs.requires and not modules and not needs.user_code:
            modules.add(NUMPY.module)  # Importing it is most of a short task's cost.
    elif benchmark.device != "cpu":  # A library may start the driver as it is imported.
        modules = {module for module in modules if module.partition(".")[0] in _SAFE_BEFORE_A_FORK}
    return tuple(sorted(modules))


def _names_paths(settings: Mapping[str, str], benchmark: AnyBenchmark, user_code: bool) -> bool:
    """Whether a variable leads to a file that the key would not cover."""
    words = [f"--{name.lower()}={part}" for name, value in settings.items() for part in value.split(os.pathsep)]
    if flags.names_absolute_path(words):
        return True
    return not user_code and bool(flags.named_paths(words, [benchmark.root]))


def _loads_libraries_of_the_repository(given: Mapping[str, str], side: Side) -> bool:
    values = variables.matching(given, ["LD_LIBRARY_PATH", "LD_PRELOAD", "DYLD_*"]).values()
    return any(side.is_the_repositorys(entry) for value in values for entry in value.split(os.pathsep))


def _without_the_repository(given: Mapping[str, str], side: Side) -> dict[str, str]:
    entries = given.get("PYTHONPATH", "").split(os.pathsep)
    kept = [entry for entry in entries if Path(entry).is_absolute() and not side.is_the_repositorys(entry)]
    others = {name: value for name, value in given.items() if name != "PYTHONPATH"}
    return others | {"PYTHONPATH": os.pathsep.join(kept)} if kept else others


def _depended_on(benchmark: AnyBenchmark, named: Iterable[Path]) -> dict[str, Artifact]:
    """The model's own files, and those of `depends`, by their paths in the checkout."""
    root = benchmark.root
    paths = {*named, *(entry for entry in benchmark.folder.iterdir() if entry.name != MODEL_NAME)}
    for glob in benchmark.options.depends or []:
        found = list(root.glob(glob.removesuffix("/**")))  # A folder comes whole.
        if not found:
            raise InputError(f'depends: "{glob}" matches nothing. Give a glob from the repository\'s root.')
        paths.update(found)
    inside = [path for path in paths if path.is_relative_to(root) and path.name not in digests.NO_CONTENT]
    outermost = [path for path in inside if paths.isdisjoint(path.parents)]
    return {str(path.relative_to(root)): trees.artifact(path) for path in outermost}


def stage(files: Mapping[str, Artifact], folder: Path) -> None:
    """Copies, since a tool may follow a link and find what lies beside its target. Large files are linked."""
    for name, artifact in files.items():
        place = folder / name
        place.parent.mkdir(parents=True, exist_ok=True)
        if not artifact.path.is_dir():
            _copy(artifact.path, place)
            continue
        place.mkdir(exist_ok=True)
        for inner, kind in trees.names(artifact.path):
            if kind == trees.FOLDER:
                (place / inner).mkdir(exist_ok=True)
            elif kind == trees.FILE:
                _copy(artifact.path / inner, place / inner)


def _copy(file: Path, place: Path) -> None:
    if place.exists() or not file.is_file():
        return
    if file.stat().st_size > _LARGEST_COPY:
        place.symlink_to(file.resolve())
    else:
        shutil.copy(file, place)
