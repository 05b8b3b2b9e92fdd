"""Which GPU variables and flags choose. Pure."""

import re
from collections.abc import Mapping, Sequence

from abreast.gpus.gpu import Gpu

VISIBLE_DEVICES = ("CUDA_VISIBLE_DEVICES", "HIP_VISIBLE_DEVICES", "ROCR_VISIBLE_DEVICES")

_CHOOSES = re.compile(r"(?:--device=\w+://|--(?:cuda|hip)_default_index=|-*device_id=)(.+)")  # IREE's, ONNX Runtime's.


def chosen(visible: Sequence[Gpu], run_flags: Sequence[str]) -> Gpu | None:
    words = [found[1] for found in map(_CHOOSES.fullmatch, run_flags) if found]
    return _named(words[-1] if words else "0", visible)


def visible_to_hip(installed: Sequence[Gpu], variables: Mapping[str, str]) -> list[Gpu]:
    """ROCr chooses first. HIP then chooses among those, by its own variable or else by CUDA's."""
    found = list(installed)
    of_hip = variables.get("HIP_VISIBLE_DEVICES") or variables.get("CUDA_VISIBLE_DEVICES")
    for listed in filter(None, [variables.get("ROCR_VISIBLE_DEVICES"), of_hip]):
        found = [gpu for word in listed.split(",") if (gpu := _named(word.strip(), found))]
    return found


def _named(word: str, gpus: Sequence[Gpu]) -> Gpu | None:
    """By its position, or by its UUID."""
    if word.isdecimal():
        return gpus[int(word)] if int(word) < len(gpus) else None
    return next((gpu for gpu in gpus if word and gpu.uuid.lower().startswith(word.lower())), None)
