"""Benchmark ids, and the globs that select them."""

from collections.abc import Iterable, Mapping
from fnmatch import fnmatchcase


def benchmark_id(model: str, case: str, target: str, variant: Mapping[str, str]) -> str:
    return "/".join([model, case, target, *(f"{key}={variant[key]}" for key in sorted(variant))])


def matches(globs: Iterable[str], benchmark: str, model: str, tags: Iterable[str] = ()) -> bool:
    """Whether a glob matches the id, the model's name or `tag:NAME`. Case does not matter, as in directives."""
    names = [name.lower() for name in (benchmark, model, *(f"tag:{tag}" for tag in tags))]
    return any(name == glob.lower() or fnmatchcase(name, glob.lower()) for glob in globs for name in names)
