"""IREE's native binding, as `rt`.

The package `iree.runtime` re-exports it, but also imports ml_dtypes, which can take a second. That would be paid by
every parent that timing starts.
"""

import os
from types import SimpleNamespace
from typing import Any


def _binding() -> Any:
    if "IREE_PY_RUNTIME_FLAGS" not in os.environ:  # Only the package reads this.
        try:
            from iree._runtime.libs import _runtime as native

            return SimpleNamespace(**vars(native) | {"get_driver": native.get_cached_hal_driver})
        except (ImportError, AttributeError):
            pass  # This release is laid out otherwise, or is broken. The package works, or says why not.
    from iree import runtime

    return SimpleNamespace(**vars(runtime) | {"parse_flags": runtime.flags.parse_flags})


rt = _binding()
