"""Whether the caller workflows are wired so that the gate can be believed."""

import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from itertools import product
from pathlib import Path
from typing import Any

import yaml

from abreast.commands import vendoring
from abreast.commands.scaffold import workflow_files
from abreast.doctor.finding import Finding
from abreast.doctor.sources import check_sources
from abreast.schema import plugins
from abreast.schema.errors import InputError, suggestion
from abreast.schema.files import read_text
from abreast.schema.plan import TRUSTED_EVENTS
from abreast.schema.settings.config import Config

_TYPES = ("opened", "synchronize", "reopened", "edited", "labeled", "unlabeled")
_PERMISSIONS = {"actions": "read", "contents": "read", "pull-requests": "write"}
_REUSABLE = [f"{name}.yml" for name in vendoring.REUSABLE]
_FOLLOWERS = {"comment.yml": "Forks get no comment", "status.yml": "An older pass stands while benchmarks wait"}
_OBEYS = re.compile(r"contains\(\s*fromJSON\([^)]*\.outputs\.jobs\s*\)\s*,\s*'([^']*)'", re.IGNORECASE)


@dataclass(frozen=True)
class _Workflow:
    file: str
    data: Mapping[str, Any]

    @property
    def jobs(self) -> dict[str, Mapping[str, Any]]:
        return {name: _table(job) for name, job in _table(self.data.get("jobs")).items()}

    @property
    def events(self) -> Mapping[str, Any]:
        on = self.data.get("on")
        if isinstance(on, dict):
            return on
        return dict.fromkeys(_names(on))

    def calling(self, reusable: str) -> dict[str, Mapping[str, Any]]:
        names = [reusable, vendoring.local_name(reusable.removesuffix(".yml"))]
        pattern = re.compile(rf"/\.github/workflows/({'|'.join(map(re.escape, names))})(@|$)")
        return {name: job for name, job in self.jobs.items() if pattern.search(str(job.get("uses", "")))}


def check_workflows(config: Config, root: Path) -> Iterator[Finding]:
    workflows, findings = [], []
    for path in workflow_files(root):
        try:
            # This loader keeps every scalar as text, so the key `on` stays a word.
            workflows.append(_Workflow(path.name, _table(yaml.load(read_text(path), yaml.BaseLoader))))
        except (yaml.YAMLError, InputError, RecursionError) as error:
            findings.append(Finding("error", f"{path.name} is not valid YAML: {' '.join(str(error).split())}"))
    callers = []
    for flow in workflows:
        for name in flow.calling("abreast.yml"):
            callers.append((flow, name))
    if not callers:
        findings.append(Finding("error", "No workflow calls abreast. Run `abreast init` to write one."))
    if sum("pull_request" in flow.events for flow, _ in callers) > 1:
        findings.append(
            Finding("error", "Several jobs call abreast on pull requests, and there is one comment. Keep one.")
        )
    for flow, name in callers:
        findings += [*_check_events(flow, workflows), *_check_call(flow, name)]
    calls = [(flow.file, str(job.get("uses", ""))) for flow in workflows for job in flow.jobs.values()]
    findings += [
        *check_sources(config, root, calls),
        *_check_jobs(config, workflows),
        *_check_wheels(config, workflows),
    ]
    findings += _check_plugins(config, workflows)
    yield from findings or [Finding("ok", f"{callers[0][0].file} calls abreast as it should.")]


def _check_events(flow: _Workflow, workflows: list[_Workflow]) -> Iterator[Finding]:
    if "pull_request_target" in flow.events:
        yield Finding("error", f"{flow.file}: pull_request_target would give a fork a write token. Use pull_request.")
    if "pull_request" not in flow.events:
        return
    trigger = _table(flow.events["pull_request"])
    if missing := [name for name in _TYPES if name not in (_names(trigger.get("types")) or _TYPES[:3])]:
        yield Finding("error", f"{flow.file}: the gate can go stale. Add {', '.join(missing)} to pull_request's types.")
    if trigger.keys() & {"paths", "paths-ignore"}:
        yield Finding("error", f"{flow.file}: a path filter leaves a required check pending. Use skip-paths instead.")
    concurrency = flow.data.get("concurrency")
    if not concurrency or _table(concurrency).get("cancel-in-progress") == "true":
        yield Finding("error", f"{flow.file}: a label must wait for a run. Use the concurrency that init writes.")
    title = flow.data.get("name", "")
    for reusable, harm in _FOLLOWERS.items():
        followed = [_table(each.events.get("workflow_run")) for each in workflows if each.calling(reusable)]
        if not any(title in _names(trigger.get("workflows")) for trigger in followed):
            yield Finding("warning", f'{harm}: no workflow calls {reusable} on workflow_run of "{title}".')
    for each in workflows:
        for name, job in each.calling("commands.yml").items():
            if _table(job.get("with")).get("workflow", "abreast.yml") != flow.file:
                yield Finding(
                    "error", f"{each.file}: commands start nothing. Give jobs.{name} `workflow: {flow.file}`."
                )


def _check_call(flow: _Workflow, name: str) -> Iterator[Finding]:
    job, place = flow.jobs[name], f"{flow.file}: jobs.{name}"
    granted = job.get("permissions", flow.data.get("permissions"))
    lacking = [
        f"{key}: {need}" for key, need in _PERMISSIONS.items() if _table(granted).get(key) not in (need, "write")
    ]
    if lacking and granted != "write-all":
        yield Finding("error", f"{place} lacks permissions. Give it {', '.join(lacking)}.")
    condition = re.sub(r"[\s${}]", "", str(job.get("if", "")))
    if job.get("needs") and condition != "!cancelled()":
        yield Finding(
            "error", f"{place} must run when a job fails, but not when cancelled. Write `if: ${{{{ !cancelled() }}}}`."
        )
    elif condition not in ("", "!cancelled()"):
        yield Finding("warning", f"{place} has a condition. While it is false, the gate does not report.")
    if job.get("needs") and "needs" not in _table(job.get("with")):
        yield Finding(
            "error", f"{place} does not tell the gate of its needs. Give it `needs: ${{{{ toJSON(needs) }}}}`."
        )
    for other, each in flow.jobs.items():
        if _OBEYS.search(str(each.get("if", ""))) and other not in _names(job.get("needs")):
            yield Finding(
                "error", f"{place} does not need {other}, so after a label its failure shows as skipped. Add it."
            )


def _check_jobs(config: Config, workflows: list[_Workflow]) -> Iterator[Finding]:
    obeyed = set()
    for flow in workflows:
        relabelled = {*_names(_table(flow.events.get("pull_request")).get("types"))} - {*_TYPES[:3]}
        if relabelled and flow.calling("plan.yml") and not flow.calling("abreast.yml"):
            fix = f"Remove {', '.join(sorted(relabelled))} from pull_request's types."
            yield Finding("error", f"{flow.file} has no gate, so a job that has failed can show as skipped. {fix}")
        for job, each in flow.jobs.items():
            for name in _OBEYS.findall(str(each.get("if", ""))):
                obeyed.add(name)
                if name not in config.jobs:
                    fix = suggestion(name, config.jobs)
                    yield Finding("error", f'{flow.file}: jobs.{job} waits for "{name}", which is in no plan. {fix}')
                elif name != job and flow.calling("abreast.yml"):
                    yield Finding(
                        "error", f"{flow.file}: the gate knows jobs by their ids. Rename jobs.{job} to {name}."
                    )
    for name in sorted(config.jobs.keys() - obeyed):
        condition = f"contains(fromJSON(needs.plan.outputs.jobs), '{name}')"
        yield Finding("warning", f"No job obeys the plan for {name}. Give it `if: {condition}`.")


def _check_wheels(config: Config, workflows: list[_Workflow]) -> Iterator[Finding]:
    files = {flow.file: flow for flow in workflows}
    for name, target in config.targets.items():
        if wheels := target.wheels or config.wheels:
            builder = files.get(Path(wheels.workflow).name)
            if builder is None:
                yield Finding(
                    "error", f'{name}: wheels: no workflow is "{wheels.workflow}". {suggestion(wheels.workflow, files)}'
                )
            elif not builder.events.keys() & TRUSTED_EVENTS:
                yield Finding("error", f"{builder.file} does not run on push, so base has no wheels. Add that event.")
            if not target.needs:
                yield Finding("warning", f"{name} uses wheels but needs no job. Name the one that builds them.")


def _check_plugins(config: Config, workflows: list[_Workflow]) -> Iterator[Finding]:
    """Every job reads the config, and cannot without the engines that it names."""
    given = {}
    for flow, reusable in product(workflows, _REUSABLE):
        for name, job in flow.calling(reusable).items():
            if "abreast" in str(job["uses"]):  # Another project may have a workflow of the same name.
                given[f"{flow.file}: jobs.{name}"] = " ".join(str(_table(job.get("with")).get("plugins", "")).split())
    outside = sorted(filter(plugins.is_outside, {target.engine for target in config.targets.values()}))
    for place, value in given.items():
        if outside and not value:
            yield Finding("error", f"{place} lacks the engine {outside[0]}. Name its package in the input `plugins`.")
        if _has_relative_path(value):
            yield Finding("error", f"{place}: `plugins` holds a path, and planning checks nothing out. Give a URL.")
    if len(set(given.values()) - {""}) > 1:
        yield Finding("warning", "The calls of abreast have different `plugins`. Give each the same.")


def _has_relative_path(requirements: str) -> bool:
    for requirement in requirements.split(","):
        place = requirement.split("@", 1)[-1].strip()
        if "://" not in requirement and not place.startswith("/") and (place.startswith(".") or "/" in place):
            return True
    return False


def _table(value: object) -> Mapping[str, Any]:
    return value if isinstance(value, dict) else {}


def _names(value: object) -> list[str]:
    if isinstance(value, list):
        return list(map(str, value))
    if isinstance(value, str):
        return [value]
    return []
