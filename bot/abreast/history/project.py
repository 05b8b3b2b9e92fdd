"""What the history commands work on: a repository, its config and its stored runs."""

from dataclasses import dataclass, replace
from pathlib import Path

from abreast.git import Repository
from abreast.history.commits import web_address
from abreast.history.comparison import Comparison, compare
from abreast.history.index import indexes
from abreast.history.reader import HistoryFilter, Reader
from abreast.history.series import History, timings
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
        return Reader(self.store, self.repository, self.config.aliases, self.filter, list(self.config.targets))

    def compare(self, start: str, end: str) -> Comparison:
        """Of two commits' full ids. One that has no run counts by its nearest ancestor that has."""
        base = head = self._at(end)
        if start not in {commit.id for commit in head.commits}:
            base = self._at(start)
            if end in {commit.id for commit in base.commits}:
                head = base
        series = head.series if self.filter.metrics else timings(head.series)
        correlations = {target: index.correlation for target, index in indexes(head).items()}
        return compare(base, _position(base, start), head, _position(head, end), series, correlations)

    def _at(self, commit: str) -> History:
        """A history that holds the commit: that of `--ref` if it can, since later runs show the noise too."""
        if commit in {ancestor.id for ancestor in self.reader().commits}:
            return self.require_history()
        return replace(self, filter=replace(self.filter, ref=commit)).require_history()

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


def _position(history: History, commit: str) -> int:
    return [known.id for known in history.commits].index(commit)
