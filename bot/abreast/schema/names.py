"""Benchmark ids, and the globs that select them."""

import unicodedata
from collections.abc import Collection, Iterable, Mapping
from fnmatch import fnmatchcase

ANY_MODEL = "*/*/"
"""With this before it, an alias renames a target."""


def benchmark_id(model: str, case: str, target: str, variant: Mapping[str, str]) -> str:
    return "/".join([model, case, target, *(f"{key}={variant[key]}" for key in sorted(variant))])


def driver_of(name: str, drivers: Collection[str]) -> str | None:
    """A driver's figure has the case `CASE:NAME`, or `NAME` alone if the driver has no cases."""
    model, _, rest = name.partition("/")
    case, _, rest = rest.partition("/")
    for own_case in (case.partition(":")[0], "default"):
        if (driver := f"{model}/{own_case}/{rest}") in drivers:
            return driver
    return None


def matches(globs: Iterable[str], benchmark: str, model: str, tags: Iterable[str] = ()) -> bool:
    """Whether a glob matches the id, the model's name or `tag:NAME`."""
    return any_fits(globs, benchmark, model, *(f"tag:{tag}" for tag in tags))


def any_fits(globs: Iterable[str], *texts: str) -> bool:
    """As in directives, neither case matters nor how an accent is encoded."""
    plain = [_plain(text) for text in texts]
    return any(text == glob or fnmatchcase(text, glob) for glob in map(_plain, globs) for text in plain)


def is_text(word: str) -> bool:
    """A path or an argument may hold bytes that the locale cannot decode, and those cannot be printed or stored."""
    return word == word.encode(errors="replace").decode()


def _plain(text: str) -> str:
    return unicodedata.normalize("NFKC", text).lower()
