"""What reading a config and planning know of engines. All of them, the built-in ones too, come by entry point."""

from functools import cache
from importlib import metadata
from typing import Annotated, Any, ClassVar, Literal, Protocol, Self

from pydantic import AfterValidator, ConfigDict, ValidationError, model_validator

from abreast.schema.errors import InputError, suggestion
from abreast.schema.records import Settings

GROUP = "abreast.engines"

Extra = Literal["iree", "onnx", "torch", "models"]


class EngineOptions(Settings):
    """An engine's own keys. A target or a model sets them beside abreast's, and each has a default."""

    axes: ClassVar[tuple[str, ...]] = ()
    """The keys that may be given as a list, which makes a variant of each value."""
    paths: ClassVar[tuple[str, ...]] = ()
    """The keys that hold a path. In abreast.toml it starts at the checkout's root."""
    shared: ClassVar[tuple[str, ...]] = ()
    """The keys that other engines pass over. Any other key is an error on their targets."""

    def loosened(self, base: Self) -> list[str]:
        """What these options ask less of a benchmark than base's did, each as a phrase."""
        return []

    @classmethod
    def keys(cls) -> list[str]:
        return [field.alias or name for name, field in cls.model_fields.items()]


class EngineFacts(Protocol):
    Options: ClassVar[type[EngineOptions]]
    extras: ClassVar[tuple[Extra, ...]]
    measures_itself: ClassVar[bool]
    runs_torchbench: ClassVar[bool]

    @property
    def compiles(self) -> bool: ...


@cache
def _entry_points() -> dict[str, metadata.EntryPoint]:
    return {entry.name: entry for entry in metadata.entry_points(group=GROUP)}


def names() -> list[str]:
    return sorted(_entry_points())


def is_outside(name: str) -> bool:
    """Whether another package than abreast provides the engine."""
    return _entry_points()[name].module.partition(".")[0] != "abreast"


def _installed(name: str) -> str:
    if name not in _entry_points():
        raise ValueError(
            f'there is no engine "{name[:100]}". {suggestion(name, names())} '
            "If it is a plug-in, install it, and name it in the workflow's input `plugins`."
        )
    return name


EngineName = Annotated[str, AfterValidator(_installed)]


@cache
def engine(name: str) -> EngineFacts:
    entry = _entry_points()[name]
    try:
        found: EngineFacts = entry.load()()
    except Exception as error:
        raise InputError(
            f'The engine "{name}" ({entry.value}) does not load: {type(error).__name__}: {error}. '
            "Upgrade its package, or uninstall it."
        ) from error
    return found


@cache
def owners() -> dict[str, list[str]]:
    """Each key of any engine → the engines that have it."""
    found: dict[str, list[str]] = {}
    for name in names():
        for key in engine(name).Options.keys():  # noqa: SIM118 - It is no dict.
            found.setdefault(key, []).append(name)
    return found


class WithEngineKeys(Settings):
    """Settings among which any installed engine's keys may stand. Each value must suit an engine that has its key."""

    model_config = ConfigDict(extra="allow")

    @classmethod
    def further_keys(cls) -> frozenset[str]:
        return frozenset(owners())

    @model_validator(mode="after")
    def _values_suit_an_engine(self) -> Self:
        for key, value in (self.model_extra or {}).items():
            if key not in owners():
                raise ValueError(f'there is no key "{key}". {suggestion(key, owners())}')
            errors = [_error(engine(name).Options, key, value) for name in owners()[key]]
            if errors[0] and all(errors):
                raise errors[0]
        return self

    @classmethod
    def __get_pydantic_json_schema__(cls, core_schema: Any, handler: Any) -> Any:
        schema = handler(core_schema)
        own = handler.resolve_ref_schema(schema)
        own["additionalProperties"] = False
        for key, having in owners().items():
            choices = [_json_schema(engine(name).Options, key) for name in having]
            own["properties"][key] = choices[0] if len(choices) == 1 else {"anyOf": choices}
        return schema


def _error(options: type[EngineOptions], key: str, value: object) -> ValidationError | None:
    try:
        for item in value if key in options.axes and isinstance(value, list) else [value]:
            options.model_validate({key: item}, context={"origin": key})
    except ValidationError as error:
        return error
    return None


def _json_schema(options: type[EngineOptions], key: str) -> dict[str, Any]:
    whole = options.model_json_schema()
    schema: dict[str, Any] = _inlined(whole["properties"][key], whole.get("$defs", {}))
    if key in options.axes:
        return {"anyOf": [schema, {"type": "array", "items": schema}]}
    return schema


def _inlined(schema: Any, definitions: dict[str, Any]) -> Any:
    if isinstance(schema, list):
        return [_inlined(item, definitions) for item in schema]
    if not isinstance(schema, dict):
        return schema
    if "$ref" in schema:
        return _inlined(definitions[schema["$ref"].rpartition("/")[2]], definitions)
    return {key: _inlined(value, definitions) for key, value in schema.items()}
