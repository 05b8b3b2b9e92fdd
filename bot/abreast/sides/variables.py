"""The environment variables that a side's code may see."""

import re
from collections.abc import Mapping

_SECRET = re.compile(
    # Not TOKENS: for a model, that is a count.
    r"(TOKEN|(SECRET|PASSWORD|PASSWD|CREDENTIAL|(API|ACCESS|PRIVATE|_)KEY)S?|_PAT|AUTH_SOCK)\d*(_|$)",
    re.IGNORECASE,
)
# Through these, code could speak for the job: set its outputs, change later steps, or write its summary.
_RUNNER = re.compile(r"ACTIONS_.*|GITHUB_(ENV|OUTPUT|PATH|STATE|STEP_SUMMARY)")
# A value may be a token, and git refuses to start if only some of these are set.
_GIT_SETTINGS = re.compile(r"GIT_CONFIG_(COUNT|KEY_\d+|VALUE_\d+)")


def without_secrets(variables: Mapping[str, str]) -> dict[str, str]:
    return {name: value for name, value in variables.items() if not _is_withheld(name)}


def _is_withheld(name: str) -> bool:
    return bool(_SECRET.search(name) or _RUNNER.fullmatch(name) or _GIT_SETTINGS.fullmatch(name))
