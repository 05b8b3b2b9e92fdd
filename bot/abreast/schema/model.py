"""`model.toml`, and the options that layer over one another to make a benchmark."""

from pathlib import Path
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, Field

from abreast.schema.expectations import Check, Fraction, Golden, Tolerance, Xfail
from abreast.schema.files import read_toml
from abreast.schema.records import MAX_DEPTH, Device, Engine, Settings, no_deeper_than, parse
from abreast.schema.torch_options import TorchModelKeys, TorchTuning
from abreast.schema.variants import Axes


def _one_part_of_an_id(name: str) -> str:
    if not name or "/" in name or not name.isprintable():
        raise ValueError("a name cannot be empty or hold a slash or a control character. Rename it.")
    return name


Name = Annotated[str, AfterValidator(_one_part_of_an_id)]
Seconds = Annotated[float, Field(gt=0)]


class Download(Settings):
    url: Annotated[str, Field(pattern=r"^https?://")]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")]
    shape: Annotated[str, Field(pattern=r"^([0-9]+x)*[a-z]+[0-9]+$")] | None = None  # Of a raw input or output.


File = str | Download


class Module(Settings):
    name: Name
    mlir: File
    compile_flags: list[str] = []


class Rate(Settings):
    """The work of one sample in the model's own unit, such as 64 tokens."""

    unit: str
    per_sample: Annotated[float, Field(gt=0)]


class Tuning(Axes, TorchTuning):
    """The options that a target, a model or a case may set."""

    chip: str | None = None
    compile_flags: list[str] = []
    run_flags: list[str] = []
    tuning_spec: File | None = None
    env: dict[str, str] = {}
    timeout: Seconds = 1800  # For each request to a worker.
    budget: Seconds = 20  # For timing one benchmark.
    min_effect: Fraction | dict[str, Fraction] | None = None  # Latency's, or by metric.
    check: Check | None = None
    tolerance: Tolerance = Tolerance()
    measure: bool = True


class Options(Tuning, TorchModelKeys):
    """Everything that describes one case of a model."""

    torch: str | None = None
    huggingface: str | None = None
    onnx: File | None = None
    mlir: File | None = None
    modules: Annotated[list[Module], Field(min_length=1)] | None = None
    # Keywords for the function that `torch` names, or for a Hugging Face config.
    args: Annotated[dict[str, Any], no_deeper_than(MAX_DEPTH)] = {}
    function: str | None = None
    weights: dict[str, File] = {}
    inputs: list[File] | File | None = None
    expected: list[File] | File | None = None
    seed: Annotated[int, Field(ge=0, lt=1 << 32)] = 0
    rate: Rate | None = None
    tags: list[str] = []
    xfail: Xfail | Literal[False] = False
    skip: Annotated[str, Field(min_length=1)] | Literal[False] = False
    golden: Golden = Golden()


class Layer(Options):
    cases: dict[Name, Options] = {}


class EngineLayer(Layer):
    device: dict[Device, Layer] = {}


class Conditions(Settings):
    engine: dict[Engine, EngineLayer] = {}
    device: dict[Device, Layer] = {}
    target: dict[str, Layer] = {}


class Model(Layer):
    format: Literal[1] = 1
    origin: str | None = None
    license: str | None = None
    on: Conditions = Conditions()


def read_model(path: Path) -> Model:
    return parse(Model, read_toml(path), path)
