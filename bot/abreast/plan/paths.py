"""Which changed files matter. Patterns are written as in `.gitignore`."""

import re
from collections.abc import Iterable, Sequence
from pathlib import PurePosixPath

from abreast.schema.errors import InputError
from abreast.schema.settings.config import CONFIG_NAME, Config


def first_match(patterns: Sequence[str], paths: Sequence[str]) -> str | None:
    return next(iter(_matching(patterns, paths)), None)


def significant(changed: Sequence[str], config: Config) -> list[str]:
    """The changed files less the skip-paths, which never cover the config or a suite."""
    suites = [suite for suite in config.suites if isinstance(suite, str)]
    skipped = set()
    for path in _matching(config.skip_paths, changed):
        if path != CONFIG_NAME and not any(map(PurePosixPath(path).is_relative_to, suites)):
            skipped.add(path)
    return [path for path in changed if path not in skipped]


def _matching(patterns: Sequence[str], paths: Sequence[str]) -> Iterable[str]:
    if not (patterns and paths):
        return []
    from pathspec import PathSpec

    try:
        spec = PathSpec.from_lines("gitignore", patterns, backend="simple")
    except (ValueError, re.error) as error:
        raise InputError(f"{CONFIG_NAME}: {error}. Write paths and skip-paths as in .gitignore.") from None
    return filter(spec.match_file, paths)
