"""Options that only PyTorch targets and models, and `command` models, take."""

from abreast.schema.records import Settings


class TorchTuning(Settings):
    """Keys of a target or a model."""

    kernels: str | None = None


class TorchModelKeys(Settings):
    """Keys of a model alone."""

    command: list[str] | None = None
    results: str | None = None


REFERENCE_KEYS: tuple[str, ...] = ("mode", "batch-size")
"""The options that change what the right inputs and outputs are."""

ENGINE_KEYS: tuple[str, ...] = (*REFERENCE_KEYS, "precision", "channels-last", "compiler", "kernels")
"""The options that the engine `torch` is given."""
