"""A model as a plain function, for the peers to time. It loads and calls as abreast's worker does."""

import json
import os
import pickle
import sys
import time
from collections.abc import Callable
from functools import cache
from pathlib import Path

import numpy as np


@cache
def _as_a_worker(file: str) -> Callable[[], object]:
    """The file holds the request with which abreast loads a model, and the folders that its worker imports from."""
    request, import_roots = pickle.loads(Path(file).read_bytes())
    os.chdir(import_roots[0])  # A model of the checkout is found from its root.
    os.sched_setaffinity(0, request.context.cores)
    sys.path[:0] = import_roots
    call: Callable[[], object] = request.loader.load(request.context).call
    return call


def load(file: str) -> Callable[[], object]:
    if file.endswith(".pickle"):
        return _as_a_worker(file)
    os.sched_setaffinity(0, [max(os.sched_getaffinity(0))])
    values = np.random.RandomState(0).standard_normal(json.loads(Path(file + ".shape").read_text())).astype(np.float32)
    if file.endswith(".onnx"):
        import onnxruntime as ort

        options = ort.SessionOptions()
        options.intra_op_num_threads = 1
        session = ort.InferenceSession(file, options, providers=["CPUExecutionProvider"])
        return lambda: session.run(None, {"x0": values})

    from abreast.engines.iree.worker.binding import rt
    from abreast.engines.iree.worker.values import upload
    from abreast.worker.tensors import Tensor

    instance, device = rt.VmInstance(), rt.get_driver("local-sync").create_default_device()
    module = rt.VmModule.copy_buffer(instance, Path(file).read_bytes())
    context = rt.VmContext(instance, modules=[rt.create_hal_module(instance, device), module])
    function = module.lookup_function(next(name for name in module.function_names if name.isalpha()))
    arguments = upload(device, [Tensor.of(values)], [])
    return lambda: context.invoke(function, arguments, rt.VmVariantList(1))


def _mean_of_90(file: str) -> float:
    call = load(file)
    for _ in range(10):
        call()
    start = time.perf_counter()
    for _ in range(90):
        call()
    return (time.perf_counter() - start) / 90


def _quartiles(file: str, seconds: float) -> list[float]:
    from torch.utils.benchmark import Timer

    timer = Timer("call()", globals={"call": load(file)}, num_threads=len(os.sched_getaffinity(0)))
    return list(np.quantile(timer.blocked_autorange(min_run_time=seconds).times, [0.25, 0.5, 0.75]))


def _under_pyperf() -> None:
    import pyperf

    runner = pyperf.Runner()
    runner.bench_func("net", load(os.environ["SUBJECT"]) if runner.parse_args().worker else print)


def main() -> None:
    """`subject.py mean FILE`, `subject.py quartiles FILE SECONDS`, or else a pyperf script on the file SUBJECT."""
    if sys.argv[1] == "mean":
        print(_mean_of_90(sys.argv[2]))
    elif sys.argv[1] == "quartiles":
        print(*_quartiles(sys.argv[2], float(sys.argv[3])))
    else:
        _under_pyperf()


if __name__ == "__main__":
    main()
