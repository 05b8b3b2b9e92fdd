"""`model.toml`, and the options that layer over one another to make a benchmark."""

from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path, PurePosixPath
from typing import Annotated, Any, Literal

from pydantic import AfterValidator, BeforeValidator, Field
from pydantic_core import PydanticKnownError

from abreast.schema.errors import InputError
from abreast.schema.files import read_toml
from abreast.schema.plugins import EngineName, WithEngineKeys
from abreast.schema.records import MAX_DEPTH, Device, Settings, no_deeper_than, parse
from abreast.schema.settings.expectations import Check, Fraction, Golden, Tolerance, Xfail
from abreast.schema.settings.variants import Axes, Count

MODEL_NAME = "model.toml"


def _inside_the_checkout(glob: str) -> str:
    if not glob.strip("./") or glob.startswith("/") or ".." in PurePosixPath(glob).parts:
        raise ValueError('a glob starts at the repository\'s root and stays inside it, as in "lib/**". Correct it.')
    if any("**" in part and part != "**" for part in glob.split("/")):
        raise ValueError('** stands for whole folders, as in "lib/**/*.py". Correct it.')
    return glob


def _one_part_of_an_id(name: str) -> str:
    if not name or "/" in name or not name.isprintable():
        raise ValueError("a name cannot be empty or hold a slash or a control character. Rename it.")
    return name


def _rising(span: list[float]) -> list[float]:
    if span[0] >= span[1]:
        raise ValueError("the lower end comes first, as in [0, 1]. Correct it.")
    return span


Name = Annotated[str, AfterValidator(_one_part_of_an_id)]
Text = Annotated[str, Field(min_length=1)]
Seconds = Annotated[float, Field(gt=0)]


class Download(Settings):
    url: Annotated[str, Field(pattern=r"^https?://")]
    sha256: Annotated[str, Field(pattern=r"^[0-9a-fA-F]{64}$")] | None = None
    # Of a raw input or output.
    shape: Annotated[str, Field(pattern=r"^([0-9]+x)*[a-z*]+[0-9][A-Z0-9]*$")] | None = None


File = str | Download


def is_table_of_values(given: object) -> bool:
    """Whether it holds values by name, and is no download. An input may be called `url`."""
    if not isinstance(given, dict) or "sha256" in given:
        return False
    return not str(given.get("url")).startswith(("http://", "https://"))


def _with_dotted_names(given: object) -> object:
    """TOML reads the bare key `past.0.key` as tables within tables."""
    if not isinstance(given, dict) or not is_table_of_values(given):
        raise PydanticKnownError("dict_type")
    flat = {}
    pending = list(reversed(given.items()))
    while pending:
        name, value = pending.pop()
        if is_table_of_values(value) and value:
            pending += [(f"{name}.{key}", inner) for key, inner in reversed(value.items())]
        elif name in flat:
            raise ValueError(f'it has "{name}" twice. Remove one.')
        else:
            flat[name] = value
    return flat


# A union reports the member that was meant only if the others refuse a value for its type.
def _unless_a_table_of_values(given: object) -> object:
    if is_table_of_values(given):
        raise PydanticKnownError("string_type")
    return given


def _only_false(given: object) -> object:
    if given is not False:
        raise PydanticKnownError("string_type")
    return given


Entry = File | list[File]
"""Of `inputs` or `expected`. A list is a sequence of tensors."""
_Removal = Annotated[Literal[False], BeforeValidator(_only_false)]
_Table = Annotated[dict[Text, Entry | _Removal], BeforeValidator(_with_dotted_names)]
Values = list[Entry] | Annotated[File, BeforeValidator(_unless_a_table_of_values)] | _Table


class Module(Settings):
    name: Name
    mlir: File
    compile_flags: list[str] = []


class FunctionCall(Settings):
    function: Text
    # The position of an entry of `inputs`, or "C.R" for the result R of the earlier call C.
    inputs: list[Annotated[int, Field(ge=0)] | Annotated[str, Field(pattern=r"^[0-9]{1,6}\.[0-9]{1,6}$")]] = []


def _taking_only_earlier_results(calls: list[FunctionCall]) -> list[FunctionCall]:
    for position, call in enumerate(calls):
        for given in call.inputs:
            if isinstance(given, str) and int(given.partition(".")[0]) >= position:
                raise ValueError(f'the call {position} takes "{given}", which no earlier call gives. Count from 0.')
    return calls


class Rate(Settings):
    """The work of one sample in the model's own unit, such as 64 tokens."""

    unit: str
    per_sample: Annotated[float, Field(gt=0)]


class Ops(Settings):
    """The aten operators that a model runs, such as "aten.mm.default"."""

    forward: list[str] = []
    backward: list[str] = []


class Tuning(Axes, WithEngineKeys):
    """The options that a target, a model or a case may set. Each engine adds its own."""

    chip: str | None = None
    run_flags: list[str] = []
    env: dict[str, str] = {}
    timeout: Seconds = 1800  # For each request to a worker.
    budget: Seconds | None = None  # For timing one benchmark. If unset, it follows the call's length and the noise.
    min_effect: Fraction | dict[str, Fraction] | None = None  # Latency's, or by metric.
    check: Check | None = None
    tolerance: Tolerance = Tolerance()
    measure: bool = True
    dims: dict[Text, Annotated[int, Field(ge=0)]] = {}  # The sizes of dynamic dimensions, by name.
    # All of the checkout that the model's Python reads, besides its own folder. If unset, the whole checkout.
    depends: list[Annotated[str, AfterValidator(_inside_the_checkout)]] | None = None


class Options(Tuning):
    """Everything that describes one case of a model."""

    torch: str | None = None
    huggingface: str | None = None
    onnx: File | None = None
    mlir: File | None = None
    modules: Annotated[list[Module], Field(min_length=1)] | None = None
    torchbench: Text | None = None  # The folder of one of its models.
    operator: Text | None = None
    command: Annotated[list[str], Field(min_length=1)] | None = None
    results: Text | None = None  # The glob of what a command writes.
    arguments: str | None = None  # "([T([2, 3], f32)], {'dim': 0})"
    batched: list[Annotated[int, Field(ge=0)] | Text] | None = None  # The inputs that start with the batch.
    ops: Ops | None = None
    # Keywords for the function that `torch` names, or for a Hugging Face config.
    args: Annotated[dict[str, Any], no_deeper_than(MAX_DEPTH)] = {}
    task: Literal["forward", "generate"] = "forward"
    prompt: Text | None = None
    prompt_length: Count | list[Count] | None = None
    new_tokens: Annotated[int, Field(ge=2, le=1 << 16)] = 16
    tokenizer: File | None = None
    function: str | None = None
    calls: Annotated[list[FunctionCall], Field(min_length=1), AfterValidator(_taking_only_earlier_results)] | None = (
        None
    )
    weights: dict[str, File | Annotated[list[File], Field(min_length=1)]] = {}
    inputs: Values | None = None
    expected: Values | None = None
    seed: Annotated[int, Field(ge=0, lt=1 << 32)] = 0
    # Of the floats that are seeded for a model with no `inputs`. If unset, they are standard normal.
    input_range: Annotated[list[float], Field(min_length=2, max_length=2), AfterValidator(_rising)] | None = None
    compile_only: bool = False
    rate: Rate | None = None
    tags: list[str] = []
    xfail: Xfail | Literal[False] = False
    skip: Annotated[str, Field(min_length=1)] | Literal[False] = False
    golden: Golden = Golden()

    @property
    def generates(self) -> bool:
        return self.task == "generate"


class Layer(Options):
    cases: dict[Name, Options] = {}


class EngineLayer(Layer):
    device: dict[Device, Layer] = {}


class Conditions(Settings):
    engine: dict[EngineName, EngineLayer] = {}
    device: dict[Device, Layer] = {}
    chip: dict[str, Layer] = {}
    target: dict[str, Layer] = {}


class Model(Layer):
    format: Literal[1] = 1
    origin: str | None = None
    license: str | None = None
    on: Conditions = Conditions()


def read_model(path: Path) -> Model:
    return parse(Model, read_toml(path), path)


@contextmanager
def blamed_on(key: str, folder: Path, root: Path) -> Iterator[None]:
    """An error in the block gets the file of the model in this folder, and this key, as its place."""
    try:
        yield
    except InputError as error:
        origin = folder / MODEL_NAME if (folder / MODEL_NAME).exists() else folder
        shown = origin.relative_to(root) if origin.is_relative_to(root) else origin
        raise InputError(f"{shown}: {key}: {error}") from None
