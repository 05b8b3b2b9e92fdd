"""TorchBench's models: each is a package in `torchbenchmark/models` that defines the class `Model`."""

from pathlib import Path

from abreast.schema.settings.model import MODEL_NAME, Model

_HOMES = ("torchbenchmark/models", "torchbenchmark/models/fb")


def models_in(folder: Path) -> list[tuple[str, Path, Model]]:
    """A `model.toml` in the folder takes its place."""
    is_in_place = any(map(folder.parent.match, _HOMES)) and not any(map(folder.match, _HOMES))
    if not is_in_place or not (folder / "__init__.py").is_file() or (folder / MODEL_NAME).exists():
        return []
    return [(folder.name, folder, Model(torchbench=".", tags=["torchbench"]))]
