"""Renamed benchmarks."""

from collections.abc import Mapping


def renamed(benchmark: str, aliases: Mapping[str, str]) -> str:
    """The id's newest name. An alias renames a whole id or its leading parts, such as the model."""
    used: set[str] = set()
    while aliases:
        parts = benchmark.split("/")
        prefixes = ("/".join(parts[:length]) for length in range(len(parts), 0, -1))
        old = next((prefix for prefix in prefixes if prefix in aliases and prefix not in used), None)
        if old is None:
            break
        used.add(old)
        benchmark = aliases[old] + benchmark[len(old) :]
    return benchmark
