"""The patterns of `paths` and `skip-paths` that match no file."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from abreast.doctor.finding import Finding
from abreast.git import Repository
from abreast.plan.paths import first_match
from abreast.schema.config import CONFIG_NAME, Config


def idle_patterns(config: Config, root: Path) -> Iterator[Finding]:
    if not config.skip_paths and not any(job.paths for job in config.work.values()):
        return
    files = _files(root)
    for table, jobs in (("jobs", config.jobs), ("targets", config.targets)):
        for name, job in jobs.items():
            for pattern in _idle(job.paths, files):
                place = f"{CONFIG_NAME}: [{table}.{name}] paths"
                yield Finding("warning", f'{place}: "{pattern}" matches no file that git sees. Correct or remove it.')
    # Such a pattern can only make more run, and the starter config has some for files that may come later.
    for pattern in _idle(config.skip_paths, files):
        yield Finding("ok", f'{CONFIG_NAME}: skip-paths: "{pattern}" matches no file yet.')


def _files(root: Path) -> list[str]:
    """Those that a pull request could change. To it, a submodule is one file."""
    repository = Repository(root)
    if repository.ask("rev-parse", "--show-toplevel") is None:
        return [str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()]
    return repository.run("ls-files", "--cached", "--others", "--exclude-standard", "-z").split("\0")[:-1]


def _idle(patterns: Sequence[str], files: Sequence[str]) -> list[str]:
    # A negation is idle if there is no file for it to take back.
    return [pattern for pattern in dict.fromkeys(patterns) if not first_match([pattern.removeprefix("!")], files)]
