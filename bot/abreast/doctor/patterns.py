"""The patterns of `paths` and `skip-paths` that match no file, and those of `skip-paths` that hide a model."""

from collections.abc import Iterator, Sequence
from pathlib import Path

from abreast.doctor.finding import Finding
from abreast.git import Repository
from abreast.plan.paths import first_match, significant
from abreast.schema.settings.config import CONFIG_NAME, Config
from abreast.suite.named import named_by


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


def hidden_models(config: Config, root: Path) -> Iterator[Finding]:
    """Planning reads no suite, so it cannot know of a model's files outside one, as behind a link."""
    if not config.skip_paths:
        return
    root = root.resolve()
    files = _files(root)
    # No model reads its own notes.
    skipped = {file for file in files if not file.endswith(".md")}.difference(significant(files, config))
    skipped_folders: set[Path] = set()
    for name in skipped:
        skipped_folders.update((root / name).parents)
    named = named_by(config, root, ())
    folders = named.model_folders & skipped_folders
    hidden = [f"{folder.relative_to(root)}/**" for folder in folders]
    for file in {path.resolve() for path in named.files}:
        if file.is_relative_to(root) and str(file.relative_to(root)) in skipped and folders.isdisjoint(file.parents):
            hidden.append(str(file.relative_to(root)))
    for pattern in sorted(hidden):
        yield Finding(
            "error",
            f'{CONFIG_NAME}: skip-paths: a pull request can change a model in "{pattern}" and run nothing. '
            f'Add "!{pattern}" at the end of skip-paths.',
        )


def _files(root: Path) -> list[str]:
    """Those that a pull request could change. To it, a submodule is one file."""
    repository = Repository(root)
    if repository.ask("rev-parse", "--show-toplevel") is None:
        return [str(path.relative_to(root)) for path in root.rglob("*") if not path.is_dir()]
    return repository.seen_files()


def _idle(patterns: Sequence[str], files: Sequence[str]) -> list[str]:
    # A negation is idle if there is no file for it to take back.
    return [pattern for pattern in dict.fromkeys(patterns) if not first_match([pattern.removeprefix("!")], files)]
