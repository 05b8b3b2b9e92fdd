"""All the checks, in order."""

from collections.abc import Callable, Sequence
from itertools import chain
from pathlib import Path

from abreast.doctor.config import check_config, labels_for
from abreast.doctor.finding import Finding
from abreast.doctor.machine import check_devices, check_machine
from abreast.doctor.self_test import self_test
from abreast.doctor.workflows import check_workflows
from abreast.git import Repository
from abreast.github import labels
from abreast.github.client import Client
from abreast.schema.errors import InputError, MachineError
from abreast.schema.settings.config import CONFIG_NAME, read_config


def examine(
    folder: Path, targets: Sequence[str], create_labels: bool, show: Callable[[str], None], tests_itself: bool = False
) -> None:
    """Show every finding, and then raise if one is an error."""
    repository = Repository.around(folder)
    config = read_config(repository.root / CONFIG_NAME)
    if tests_itself and not targets:
        raise InputError("--self-test needs a target. Add --target NAME.")
    errors = {}
    checks = {
        "Config": check_config(config, repository.root),
        "Workflows": check_workflows(config, repository.root),
        "Machine": chain(check_machine(config, targets), check_devices(config, targets, repository.root)),
    }
    for name in targets if tests_itself else ():
        checks[f"Self-test of {name}"] = self_test(config, name, repository.root)
    for title, findings in checks.items():
        found = list(findings)
        show("\n".join([title, *map(str, found)]))
        errors[title] = sum(each.level == "error" for each in found)
    if create_labels:
        created = labels.create_missing(Client.from_environment(repository), labels_for(config))
        text = f"Created {', '.join(created)}." if created else "All are there already."
        show(f"Labels\n{Finding('ok', text)}")
    if count := sum(errors.values()):
        kind = InputError if errors["Config"] or errors["Workflows"] else MachineError
        noun = "error" if count == 1 else "errors"
        raise kind(f"Found {count} {noun}. Each line above says what to do.")
