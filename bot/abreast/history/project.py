"""What the history commands work on: a repository, its config and its stored runs."""

from dataclasses import dataclass
from pathlib import Path

from abreast.git import Repository
from abreast.history.commits import web_address
from abreast.history.reader import HistoryFilter, Reader
from abreast.history.series import History
from abreast.history.store import Store
from abreast.schema.errors import InputError, suggestion
from abreast.schema.settings.config import CONFIG_NAME, Config, read_config


@dataclass(frozen=True)
class Project:
    repository: Repository
    config: Config
    store: Store
    filter: HistoryFilter

    @classmethod
    def around(cls, place: Path, folder: Path | None, history_filter: HistoryFilter | None = None) -> "Project":
        """A repository that stores only other tools' results needs no config."""
        repository = Repository.around(place)
        path = repository.root / CONFIG_NAME
        config = read_config(path) if path.exists() else Config()
        store = Store.open(repository, config.history, folder)
        return cls(repository, config, store, history_filter or HistoryFilter())

    @property
    def web_address(self) -> str | None:
        return web_address(self.repository)

    @property
    def name(self) -> str:
        address = self.web_address
        return address.split("/", 3)[3] if address else self.repository.root.name

    def reader(self) -> Reader:
        return Reader(self.store, self.repository, self.config.aliases, self.filter)

    def require_history(self) -> History:
        """The selected history. If there is none, raise an error that says why."""
        history = self.reader().history()
        if history.series or history.failing:
            return history
        if not history.measured:
            fix = "Store some with `abreast history add`, or check --folder and --ref."
            raise InputError(f"{self.store.storage} has no run at {self.filter.ref} or an ancestor. {fix}")
        unfiltered = Reader(self.store, self.repository, self.config.aliases, HistoryFilter(self.filter.ref))
        stored = unfiltered.history().series
        for option, given, known in [
            ("--target", self.filter.targets, {series.target for series in stored}),
            ("--metric", self.filter.metrics, {series.metric for series in stored}),
            ("--model", self.filter.models, {series.benchmark.split("/")[0] for series in stored}),
        ]:
            if given and known.isdisjoint(given):
                raise InputError(f'No series in history matches {option} "{given[0]}". {suggestion(given[0], known)}')
        raise InputError("No series in history matches all of these options. See `abreast history list`.")
