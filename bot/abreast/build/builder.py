"""Doing one benchmark's steps on one side."""

import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from pathlib import Path
from typing import Any, TypeVar

from abreast.api import Artifact, Needs, Product, StageFailed, Step, flags
from abreast.api.benchmark import AnyBenchmark
from abreast.build import keys
from abreast.build.sandbox import Sandbox, sandbox_for, stage
from abreast.cache import digests, places, store, trees
from abreast.schema.settings.model import File
from abreast.sides.processes import Worker, adapter
from abreast.sides.servers import Slot
from abreast.sides.side import Side
from abreast.suite import fetch
from abreast.worker import Context, Loader, Task
from abreast.worker.requests import Fork, Load, Perform, Performed, performed_type

Reply = TypeVar("Reply")


@dataclass(frozen=True)
class Loadable:
    """A loader that is ready for any number of processes."""

    step: Step[Loader]
    benchmark: AnyBenchmark
    side: Side
    sandbox: Sandbox
    stage: Path
    workspace: Path

    def fork(self, cores: Sequence[int] = (), slot: Slot | None = None) -> Worker:
        return _fork(self.sandbox, self.stage, self.benchmark, self.side, cores, slot)

    def request(self, own_cores: Sequence[int] = (), instance: int = 0) -> Load:
        side = "" if self.sandbox.cacheable else self.side.name
        return Load(self.step.work, Context(self.workspace, self.stage, tuple(own_cores), instance, side))

    def key(self) -> str | None:
        """Of all that a call depends on, where that is known."""
        if not self.sandbox.cacheable:
            return None
        return digests.of_value([keys.key_of(self.step, self.sandbox, self.side), self.benchmark.variant.written()])


class StepBuilder:
    """It gathers the files that were located and the facts that the steps gave, whether or not they succeed."""

    def __init__(
        self,
        benchmark: AnyBenchmark,
        side: Side,
        needs: Needs = Needs(),  # noqa: B008 - It is frozen.
        files: Mapping[str, Artifact] | None = None,
    ) -> None:
        """`needs` are added to each step's, and `files` have been located already."""
        self.benchmark, self.side, self.needs = benchmark, side, needs
        self.files = dict(files or {})
        self.facts: dict[str, str] = {}

    def locate(self, file: File, key: str, beside: Sequence[str] = ()) -> Artifact:
        name = file if isinstance(file, str) else file.url
        if beside or name not in self.files:
            self.files[name] = fetch.locate(file, key, self.benchmark, beside)
        return self.files[name]

    def perform(self, step: Step[Task[Reply]]) -> Product[Reply]:
        step, sandbox = self._placed(step)
        if sandbox.cacheable:
            product, facts = self._cached(step, sandbox)
        elif step.once:
            product, facts = self._once(step, sandbox)
        else:
            product, facts = self._afresh(step, sandbox, ())
        self.facts |= facts
        if sandbox.borrowed:
            self.facts["borrowed from abreast"] = " ".join(sandbox.borrowed)
        return product

    def perform_afresh(self, step: Step[Task[Reply]], cores: Sequence[int] = (), tuned: bool = False) -> Product[Reply]:
        """With no cache. A `tuned` process is of the kind that the benchmark is timed in."""
        return self._afresh(*self._placed(step, tuned), cores)[0]

    def loadable(self, step: Step[Loader]) -> Loadable:
        """The files that `run-flags` names are staged for it, whichever engine reads them."""
        root = self.benchmark.root
        given = self.benchmark.options.run_flags
        words = [*given, *flags.expanded(given, [root])]
        words += [flag.removeprefix("@") for flag in given if flag.startswith("@")]
        named = flags.named_paths(words, [root])
        if flags.names_absolute_path(words) or any(".." in Path(word).parts for word in named):
            step = replace(step, cacheable=False)
        elif step.cacheable:
            step = replace(step, files={**step.files, **{word: trees.artifact(path) for word, path in named.items()}})
        step, sandbox = self._placed(self._with_the_engine(step), tuned=True)
        folder = self._new_folder()
        stage(sandbox.files, folder)
        return Loadable(step, self.benchmark, self.side, sandbox, folder, self._new_folder())

    def start_server(self, step: Step[Loader]) -> None:
        """The one that will fork the loader's processes. It imports its libraries while other work goes on."""
        self.side.servers.get(self._placed(self._with_the_engine(step), tuned=True)[1].server)

    def _with_the_engine(self, step: Step[Loader]) -> Step[Loader]:
        return replace(step, needs=Needs(self.benchmark.engine.required_for(self.benchmark)) | step.needs)

    def _placed(self, step: Step[Any], tuned: bool = False) -> tuple[Step[Any], Sandbox]:
        step = replace(step, needs=self.needs | step.needs)
        named = [artifact.path for artifact in self.files.values()]
        return step, sandbox_for(step, self.benchmark, self.side, named, tuned)

    def _cached(self, step: Step[Task[Reply]], sandbox: Sandbox) -> tuple[Product[Reply], dict[str, str]]:
        reply_type = adapter(performed_type(step.work))

        def make(out: Path) -> store.Made:
            done = self._run(step, sandbox, out, ())
            keep = done.cacheable and (not sandbox.sees_checkout or keys.checkout_is_unchanged(self.side))
            return store.Made(reply_type.dump_python(replace(done, modules=[]), mode="json"), keep)

        key = keys.key_of(step, sandbox, self.side)
        stored = store.obtain(key, make, self.side.home)
        done: Performed[Reply] = reply_type.validate_python(stored.data)
        return _product(done.value, stored.folder, stored.files, key if stored.is_kept else None), done.facts

    def _once(self, step: Step[Task[Reply]], sandbox: Sandbox) -> tuple[Product[Reply], dict[str, str]]:
        name = repr(step.work), sandbox.server.variables
        if name not in self.side.memory:
            try:
                self.side.memory[name] = self._afresh(step, sandbox, ())
            except StageFailed as failure:
                self.side.memory[name] = failure
        found: tuple[Product[Reply], dict[str, str]] | StageFailed = self.side.memory[name]
        if isinstance(found, StageFailed):
            raise found
        return found

    def _afresh(
        self, step: Step[Task[Reply]], sandbox: Sandbox, cores: Sequence[int]
    ) -> tuple[Product[Reply], dict[str, str]]:
        out = self._new_folder()
        done = self._run(step, sandbox, out, cores)
        return _product(done.value, out, digests.of_folder(out), None), done.facts

    def _run(self, step: Step[Task[Reply]], sandbox: Sandbox, out: Path, cores: Sequence[int]) -> Performed[Reply]:
        folder = self._new_folder()
        try:
            stage(sandbox.files, folder)
            with _fork(sandbox, folder, self.benchmark, self.side, cores, None) as worker:
                done = worker.ask(Perform(step.work, Context(out, folder)))
        finally:
            places.remove(folder)
        self.side.refuse_foreign(done.modules)
        return done

    def _new_folder(self) -> Path:
        return Path(tempfile.mkdtemp(dir=self.side.home))


def _fork(
    sandbox: Sandbox, staged: Path, benchmark: AnyBenchmark, side: Side, cores: Sequence[int], slot: Slot | None
) -> Worker:
    folder = side.checkout.path if sandbox.in_place else staged
    request = Fork(folder, tuple(staged / root for root in sandbox.import_roots), tuple(cores))
    return side.servers.get(sandbox.server, slot).fork(request, benchmark.options.timeout)


def _product(value: Reply, folder: Path, files: Mapping[str, str], key: str | None) -> Product[Reply]:
    artifacts = {name: Artifact(folder / name, digest) for name, digest in files.items()}
    return Product(value, Artifact(folder, digests.of_value(files)), artifacts, key)
