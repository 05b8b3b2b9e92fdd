"""The reusable workflow's steps in one process, with made-up measurements. tests/workflows runs the YAML itself."""

import json
import os
from contextlib import contextmanager
from unittest import mock

from abreast.actions import collect, dispatch, status
from abreast.actions.commands import obey
from abreast.actions.publish import follow_up, publish
from abreast.github.actions import Trigger
from abreast.schema.results import SideFacts
from tests.compare.builders import results, timed
from tests.github.conformance import check_traffic
from tests.github.world import World

CONFIG = """
skip-paths = ["**/*.md"]

[jobs]
build = {}
test = { needs = ["build"] }
asan = { needs = ["build"], when = "request" }

[targets.cpu]
engine = "iree"

[targets.gpu]
engine = "iree"
runs-on = ["self-hosted"]
needs = ["build"]
"""


def commits(plan):
    """Both sides, as a matrix job records those that the plan's outputs have it check out."""
    given = dispatch.outputs(plan)
    return {"head": SideFacts(commit=given["head"]), "base": SideFacts(commit=given["base"] or None)}


class Workflow(World):
    def __init__(self, repo, folder):
        super().__init__(repo)
        self.folder = folder
        self.latency = 10  # Head's. Base takes 10 ms.

    @classmethod
    @contextmanager
    def started(cls, repo, folder):
        made = cls(repo, folder)
        with made.github.serving():
            made.merge({"abreast.toml": CONFIG})
            yield made
        check_traffic(made.github.traffic)

    @contextmanager
    def step(self, event, needs=None):
        variables = event.variables(self.github, self.folder) | {
            "GITHUB_STEP_SUMMARY": str(self.folder / "summary.md"),
            "GITHUB_OUTPUT": str(self.folder / "outputs"),
            dispatch.NEEDS_VARIABLE: json.dumps({name: {"result": result} for name, result in (needs or {}).items()}),
        }
        with mock.patch.dict(os.environ, variables):
            yield self.github.client(event.token), Trigger.from_environment()

    @property
    def summary(self):
        return (self.folder / "summary.md").read_text()

    def upload(self, event, name, files):
        return self.github.add_artifact(event.run["id"], f"abreast-{name}-{event.run['run_attempt']}", files)

    def plan(self, event, needs=None, artifact="plan"):
        with self.step(event, needs) as context:
            plan = dispatch.plan_run(*context)
        if artifact == "plan" and plan.origin.continues:
            artifact = "plan-continued"
        self.upload(event, artifact, {"plan.json": plan.model_dump_json()})
        self.github.set_job(event.run["id"], "plan", "completed", "success")
        return plan

    def measured(self, plan, name):
        [leg] = [leg for leg in plan.legs if leg.id == name]
        found = timed(f"bert{leg.shard[0]}", 10, self.latency, target=leg.target)
        return results(found, target=leg.target, mode=leg.mode, shard=leg.shard, **commits(plan)).model_dump_json()

    def finish(self, event, plan, name, files=None):
        [leg] = [leg for leg in dispatch.outputs(plan)["matrix"]["include"] if leg["id"] == name]
        self.github.set_job(event.run["id"], name, "completed", "success")
        return self.upload(event, f"results-{leg['key']}", files or {"results.json": self.measured(plan, name)})

    def gate(self, event, needs=None):
        with self.step(event, needs) as context:
            bundle = collect.collect(*context)
            files = {f"results/{at}.json": each.model_dump_json() for at, each in enumerate(bundle.results)}
            self.upload(event, "report", files | {"plan.json": bundle.plan.model_dump_json()})
            report = publish(bundle)
        conclusion = "success" if report.passed else "failure"
        self.github.set_job(event.run["id"], "gate", "completed", conclusion)
        self.github.end_run(event.run["id"], conclusion)
        return report

    def run(self, event, failing=None):
        """Returns what started, and whether the gate passed. With `failing`, the repository's own jobs take part."""
        starts, needs = [], None
        if failing is not None:
            starts = self.plan(event, artifact="jobs").origin.starts
            needs = {name: "failure" if name in failing else "success" for name in starts}
            needs = {name: result for name, result in needs.items() if name == "build" or "build" not in failing}
            starts, needs = list(needs), dict.fromkeys(["build", "test", "asan"], "skipped") | needs
        plan = self.plan(event, needs)
        for leg in plan.matrix.include:
            self.finish(event, plan, leg.id)
        return [*starts, *(leg.id for leg in plan.matrix.include)], self.gate(event, needs).passed

    def follow_up(self, event):
        with self.step(self.finished(event)) as context:
            follow_up(*context)

    def obey(self, event):
        with self.step(event) as context:
            obey(*context, "abreast.yml")

    def command(self, run, text):
        """A maintainer's comment, and the attempt of this run that it starts."""
        attempts = run.run["run_attempt"]
        self.obey(self.say(text))
        assert run.run["run_attempt"] == attempts + 1, self.reply
        return self.run(run)

    def status(self, event, action="completed"):
        with self.step(self.finished(event, action)) as context:
            status.follow(*context)
        return [(each["context"], each["state"]) for each in self.github.statuses[-1:]]
