"""The models in a config's suites."""

from dataclasses import dataclass
from pathlib import Path

from abreast import shipped
from abreast.schema.errors import InputError, suggestion
from abreast.schema.names import is_text
from abreast.schema.settings.config import CONFIG_NAME, Config, GitSuite
from abreast.schema.settings.model import MODEL_NAME, Model, read_model
from abreast.suite.folders import folders_in
from abreast.suite.layouts import backendbench, operators
from abreast.suite.network import remote


@dataclass(frozen=True)
class FoundModel:
    name: str
    folder: Path
    model: Model
    suite: Path


def find_models(config: Config, root: Path) -> list[FoundModel]:
    found: dict[str, FoundModel] = {}
    for suite in config.suites:
        for model in _models_in(_folder(suite, root)):
            if not is_text(model.name):
                raise InputError(f"{str(model.folder)!a}: the name is not text. Rename it, or use a UTF-8 locale.")
            if (other := found.setdefault(model.name, model)).folder != model.folder:
                raise InputError(f'{model.folder} and {other.folder} are both named "{model.name}". Rename one.')
    return [found[name] for name in sorted(found)]


def _models_in(suite: Path) -> list[FoundModel]:
    found = []
    for name, folder in folders_in(suite):
        if (folder / MODEL_NAME).exists():
            found.append(FoundModel(name, folder, read_model(folder / MODEL_NAME), suite))
        found += [
            FoundModel(*model, suite) for model in (*backendbench.models_in(folder), *operators.models_in(folder))
        ]
    return found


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
