"""Renamed benchmarks."""

from collections.abc import Iterator, Mapping

from abreast.schema.names import ANY_MODEL


def renamed(benchmark: str, aliases: Mapping[str, str]) -> str:
    """The id's newest name. An alias renames a whole id, its leading parts, such as the model, or its target."""
    used: set[str] = set()
    while aliases:
        parts = benchmark.split("/")
        old = next((name for name in _names(parts) if name in aliases and name not in used), None)
        if old is None:
            break
        used.add(old)
        if old.startswith(ANY_MODEL):
            parts[2] = aliases[old].removeprefix(ANY_MODEL)
            benchmark = "/".join(parts)
        else:
            benchmark = aliases[old] + benchmark[len(old) :]
    return benchmark


def _names(parts: list[str]) -> Iterator[str]:
    """All that an alias may call the id, the most particular first."""
    for length in range(len(parts), 0, -1):
        yield "/".join(parts[:length])
    if len(parts) > 2:
        yield ANY_MODEL + parts[2]
