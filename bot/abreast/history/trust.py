"""Which Actions runs may write history. GitHub's token permissions enforce it; this catches a miswired workflow."""

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from abreast.schema.errors import InputError
from abreast.schema.files import read_json

_TRUSTED_EVENTS = ("push", "schedule")


def trusted_commit(env: Mapping[str, str]) -> str | None:
    """The one commit whose results this Actions run may store, or None outside Actions."""
    if env.get("GITHUB_ACTIONS") != "true":
        return None
    event = env.get("GITHUB_EVENT_NAME", "")
    if event in (*_TRUSTED_EVENTS, "workflow_dispatch"):
        return env.get("GITHUB_SHA", "")
    if event == "workflow_run":
        run: dict[str, Any] = read_json(Path(env.get("GITHUB_EVENT_PATH", ""))).get("workflow_run") or {}
        own = (run.get("head_repository") or {}).get("full_name") == env.get("GITHUB_REPOSITORY")
        if own and run.get("event") in _TRUSTED_EVENTS:
            return str(run.get("head_sha"))
        event = f"{run.get('event')}" + ("" if own else " in a fork")
    raise InputError(f"Results of {event} are not trusted, so none were stored. Store them on push or schedule.")
