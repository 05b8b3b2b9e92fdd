"""The models in a config's suites."""

from collections.abc import Iterator
from pathlib import Path

from abreast import shipped
from abreast.api import registry
from abreast.schema.errors import InputError, suggestion
from abreast.schema.names import is_text
from abreast.schema.settings.config import CONFIG_NAME, Config, GitSuite
from abreast.schema.settings.model import MODEL_NAME, read_model
from abreast.suite.folders import folders_in
from abreast.suite.layout import FoundModel
from abreast.suite.layouts import backendbench, operators, torchbench
from abreast.suite.network import remote


def find_models(config: Config, root: Path) -> list[FoundModel]:
    found: dict[str, FoundModel] = {}
    for model in _models(config, root):
        if not is_text(model.name):
            raise InputError(f"{str(model.folder)!a}: the name is not text. Rename it, or use a UTF-8 locale.")
        if (other := found.setdefault(model.name, model)).folder != model.folder:
            raise InputError(f'{model.folder} and {other.folder} are both named "{model.name}". Rename one.')
    return [found[name] for name in sorted(found)]


def _models(config: Config, root: Path) -> Iterator[FoundModel]:
    of_models: set[Path] = set()
    others: dict[Path, Path] = {}  # Each folder that is no model's → its suite.
    for suite in (_folder(suite, root) for suite in config.suites):
        for name, folder in folders_in(suite):
            own = [*backendbench.models_in(folder), *operators.models_in(folder), *torchbench.models_in(folder)]
            if (folder / MODEL_NAME).exists():
                own.insert(0, (name, folder, read_model(folder / MODEL_NAME)))
            yield from (FoundModel(*model, suite) for model in own)
            if own or folder.parent in of_models:
                of_models.add(folder)
            else:
                others.setdefault(folder, suite)
    for engine in dict.fromkeys(target.engine for target in config.targets.values()):
        if layout := registry.engine(engine).layout():
            yield from layout.models([(suite, folder) for folder, suite in others.items()])


def _folder(suite: str | GitSuite, root: Path) -> Path:
    if isinstance(suite, GitSuite):
        return remote.checkout(suite, root)
    if suite.startswith("abreast:"):
        names = {f"abreast:{folder.name}": folder for folder in shipped.folder("suites").glob("[!_]*/")}
        if suite not in names:
            raise InputError(f'{CONFIG_NAME}: suites: abreast ships no "{suite}". {suggestion(suite, names)}')
        return names[suite]
    if not (root / suite).is_dir():
        raise InputError(
            f'{CONFIG_NAME}: suites: there is no folder "{suite}". Give a path from the repository\'s root.'
        )
    return (root / suite).resolve()
