"""torch.compile's cache and its time.

Each benchmark has a cache of its own on each side. The checked call fills it, which is the cold compile that is
reported, and the processes that are timed then start from it.
"""

import shutil
import tempfile
from pathlib import Path

from abreast.cache.digests import Content
from abreast.run import torch_tasks
from abreast.run.attempt import Attempt
from abreast.schema.results import Metric


def give_empty_cache(attempt: Attempt) -> None:
    attempt.products["module"] = Content(Path(tempfile.mkdtemp(dir=attempt.side.home)), "")


def record(attempt: Attempt, seconds: float) -> None:
    min_effect = attempt.benchmark.min_effect("compile-time")
    attempt.metrics["compile-time"] = Metric(unit="s", samples=[seconds], kind="paired", min_effect=min_effect)


def cold_seconds(attempt: Attempt) -> float:
    """Compile once more from nothing."""
    warm = attempt.products["module"]
    give_empty_cache(attempt)
    try:
        return float(torch_tasks.ask(attempt, "compile_time", {})["seconds"])
    finally:
        shutil.rmtree(attempt.products["module"].path)
        attempt.products["module"] = warm
