"""Asking a fresh PyTorch worker for one of the products in `worker/torch_products.py`."""

import json
import tempfile
from collections.abc import Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from abreast.cache import digests
from abreast.run.attempt import Attempt, wire
from abreast.run.workers import WorkerError
from abreast.worker import tensors
from abreast.worker.protocol import Message
from abreast.worker.tensors import Tensor

PLAIN = {"precision": "fp32", "channels-last": False, "compiler": "eager", "kernels": None}


def ask(attempt: Attempt, product: str, options: Mapping[str, Any], cores: Sequence[int] = ()) -> Message:
    """In the benchmark's own kind of process, with `options` over its own. The reply's "out" holds any files."""
    return _ask(attempt, "load", product, _job(attempt, options), cores)


def outputs(attempt: Attempt, options: Mapping[str, Any]) -> list[Tensor]:
    return _tensors(ask(attempt, "outputs", {"steps": 1, **options}))


def reference(attempt: Attempt, mode: str) -> list[Tensor]:
    """The outputs of fp32 eager on aten, on one CPU thread, with the default libraries. Variants share them."""
    own = {"mode": mode, "threads": 1, "allocator": "default", "openmp": "gnu", "steps": 1}
    job = _job(attempt, PLAIN | own)
    job["device"] = "cpu"
    job["paths"].pop("module", None)
    note = attempt.side.home / f"reference-{digests.of_value([job, attempt.benchmark.options.env])}.json"
    if not note.exists():
        note.write_text(json.dumps(_ask(attempt, "reference", "outputs", job, ())))
    return _tensors(json.loads(note.read_text()))


def failure(attempt: Attempt, product: str, options: Mapping[str, Any]) -> WorkerError | None:
    """How the task fails, if it does."""
    try:
        ask(attempt, product, options)
    except WorkerError as error:
        return error
    return None


def _job(attempt: Attempt, options: Mapping[str, Any]) -> Message:
    job = attempt.running_job
    return job | {"options": job["options"] | dict(options)}


def _ask(attempt: Attempt, kind: str, product: str, job: Message, cores: Sequence[int]) -> Message:
    """Only the kind "load" gets the allocator and the OpenMP library that the variant names."""
    task, out = replace(attempt.running, name=kind), tempfile.mkdtemp(dir=attempt.side.home)
    with attempt.fork(task, cores) as worker:
        job = wire(job | {"paths": job["paths"] | {"out": out}})
        return {**worker.ask("make", product=f"torch_products:{product}", job=job)["data"], "out": out}


def _tensors(reply: Message) -> list[Tensor]:
    return tensors.load(Path(reply["out"], tensors.FILE))
