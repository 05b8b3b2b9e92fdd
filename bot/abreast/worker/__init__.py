"""What runs inside a side's own Python, and all that an engine's worker code imports from abreast.

This package is copied to each side without the rest of abreast. It needs only the standard library, and numpy for
the values of tensors.
"""

from abreast.worker import tensors
from abreast.worker.interface import Artifact, Context, Evidence, Loader, Session, Span, Spans, Task, TaskError
from abreast.worker.recipe import Recipe
from abreast.worker.tensors import Tensor

__all__ = [
    "Artifact",
    "Context",
    "Evidence",
    "Loader",
    "Recipe",
    "Session",
    "Span",
    "Spans",
    "Task",
    "TaskError",
    "Tensor",
    "tensors",
]
