"""Run an ONNX model with ONNX Runtime and numpy alone. abreast copies this script into a failure's folder."""

import argparse
import timeit
from collections.abc import Iterator
from typing import Any

import numpy as np
import onnxruntime as ort


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--provider", default="CPUExecutionProvider")
    parser.add_argument("--threads", type=int, default=1)
    parser.add_argument("--set", action="append", default=[], metavar="NAME=VALUE", help="As in `run-flags`.")
    parser.add_argument("--input", action="append", default=[], metavar="[NAME]=FILE")
    parser.add_argument("--save", metavar="STEM", help="Write the outputs to STEM-0.npy and so on.")
    parser.add_argument("--calls", type=int, default=0, help="Time so many calls.")
    given = parser.parse_args()

    session = _session(given)
    named = [entry.rpartition("=")[::2] for entry in given.input]
    wanted = [declared.name for declared in session.get_inputs()]
    if not {name for name, _ in named} <= set(wanted):
        named = [(name, file) for name, (_, file) in zip(wanted, named, strict=False)]
    inputs = {name: np.load(file) for name, file in named}
    for position, output in enumerate(_leaves(session.run(None, inputs))):
        if given.save:
            np.save(f"{given.save}-{position}.npy", output.astype(str) if output.dtype == object else output)
    if given.calls:
        seconds = timeit.repeat(lambda: session.run(None, inputs), number=1, repeat=given.calls)
        print(f"The median of {given.calls} calls is {np.median(seconds) * 1000:.4g} ms.")


def _session(given: argparse.Namespace) -> Any:
    options, of_provider = ort.SessionOptions(), {}
    options.intra_op_num_threads, options.inter_op_num_threads = given.threads, 1
    for name, _, value in (setting.partition("=") for setting in given.set):
        present = getattr(options, name, None)
        if "." in name:
            options.add_session_config_entry(name, value)
        elif present is None:
            of_provider[name] = value
        elif isinstance(present, bool):
            setattr(options, name, value == "true")
        elif hasattr(present, "__members__"):
            setattr(options, name, present.__members__[value])
        else:
            setattr(options, name, type(present)(value))
    ort.set_seed(0)
    return ort.InferenceSession(given.model, options, providers=[(given.provider, of_provider)])


def _leaves(value: Any) -> Iterator[Any]:
    if isinstance(value, list):
        for item in value:
            yield from _leaves(item)
    elif isinstance(value, dict):
        yield from (np.asarray(item, np.float32 if isinstance(item, float) else None) for item in value.values())
    elif value is not None:
        yield value


if __name__ == "__main__":
    main()
