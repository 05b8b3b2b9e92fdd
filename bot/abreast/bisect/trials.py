"""Running two commits abreast, in copies of the repository. Each finished run is saved until the bisection ends."""

import shutil
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path

from abreast import __version__, cache, terminal
from abreast.cache import digests, places
from abreast.git import Repository
from abreast.run.job import run_target
from abreast.run.request import Explain, RunRequest
from abreast.schema.errors import InputError
from abreast.schema.files import write_record
from abreast.schema.records import Mode
from abreast.schema.results import Results, SideFacts, read_results
from abreast.schema.settings.config import CONFIG_NAME, Config, read_config
from abreast.sides import machine
from abreast.sides.checkout import Checkout


@dataclass(frozen=True)
class Trials:
    repository: Repository
    target: str
    settings: Sequence[str]
    folder: Path
    explains: bool = True

    @classmethod
    def resume(
        cls, repository: Repository, target: str, settings: Sequence[str], question: Sequence[object]
    ) -> "Trials":
        """Reuse the runs that an interrupted bisection of the same question saved on this machine, if any."""
        config_path = repository.root / CONFIG_NAME
        written_config, explains = None, True
        if config_path.exists():
            config = read_config(config_path)
            explains = config.target(target).explain_budget > 0
            written_config = config.written()
        key = [__version__, machine.describe().hardware, written_config, target, list(settings), list(question)]
        folder = places.scopes()[0] / "bisections" / digests.of_value(key)
        places.make_folder(folder)
        return cls(repository, target, settings, folder, explains)

    def run(self, base: str | None, head: str, models: Sequence[str], mode: Mode, attempt: int) -> Results:
        saved = self.folder / f"{digests.of_value([base, head, list(models), mode, attempt])}.json"
        if saved.exists():
            try:
                return read_results(saved)
            except InputError as error:
                terminal.log(f"Measuring again, because a kept run is damaged: {error}")
        title = f"{head[:7]} against {base[:7]}" if base else head[:7]
        terminal.log(f"Running {title}")
        with cache.scratch() as home:
            results = self._measure(base, head, models, mode, home)
        write_record(saved, results)
        return results

    def explained(self, base: str, head: str, model: str) -> Results:
        """One more run. Its files are not kept."""
        with cache.scratch() as home:
            return self._measure(base, head, [model], "measure", home, explain="all")

    def delete_saved(self) -> None:
        places.remove(self.folder)

    def _measure(
        self, base: str | None, head: str, models: Sequence[str], mode: Mode, home: Path, explain: Explain = "nothing"
    ) -> Results:
        side = "base"
        try:
            before = self._checkout(base, home / side) if base else None
            side = "head"
            after = self._checkout(head, home / side)
            out = home / "results.json"
            return run_target(
                RunRequest(self.target, after, out, before, mode, models, settings=self.settings, explain=explain)
            )
        except InputError as error:
            # An old commit's config or model may be wrong in a way that only stops that commit.
            facts = {side: SideFacts(error=str(error).replace(f"{home / side}/", ""))}
            return Results(tool="abreast", target=self.target, benchmarks=[]).model_copy(update=facts)

    def _checkout(self, commit: str, folder: Path) -> Checkout:
        self.repository.copy_to(folder, commit)
        config = self._config_of(folder)
        source = config.target(self.target).wheels or config.wheels
        if source is None:
            return Checkout(folder, commit)

        from abreast.actions.wheels import fetch_nearest_wheels
        from abreast.github.client import Client

        # An ancestor's wheels would put the blame on the wrong commit, so a commit without its own is stepped over.
        wheels = folder.with_name(f"{folder.name}-wheels")
        fetch_nearest_wheels(Client.from_environment(self.repository), source, [commit], wheels)
        return Checkout(folder, commit, wheels)

    def _config_of(self, folder: Path) -> Config:
        """A commit from before the target existed runs with the working tree's config."""
        own, current = folder / CONFIG_NAME, self.repository.root / CONFIG_NAME
        if current.exists() and not (own.exists() and self.target in read_config(own).targets):
            own.unlink(missing_ok=True)
            shutil.copyfile(current, own)
        return read_config(own)
