"""A network as a plain function, for the peers to time. It loads and calls as abreast's worker does."""

import json
import os
import sys
import time
from collections.abc import Callable
from pathlib import Path

import numpy as np


def load(file: str) -> Callable[[], object]:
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


def main() -> None:
    """`subject.py mean FILE` prints the mean of 90 calls. Otherwise it is a pyperf script on the file SUBJECT."""
    if sys.argv[1] == "mean":
        call = load(sys.argv[2])
        for _ in range(10):
            call()
        start = time.perf_counter()
        for _ in range(90):
            call()
        print((time.perf_counter() - start) / 90)
    else:
        import pyperf

        pyperf.Runner().bench_func("net", load(os.environ["SUBJECT"]))


if __name__ == "__main__":
    main()
