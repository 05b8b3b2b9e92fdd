"""Which runner a workflow that works on one target, such as bisection, must ask for."""

from pathlib import Path

from abreast.actions.dispatch import container_of
from abreast.github import actions
from abreast.plan.planner import make_plan
from abreast.plan.request import PlanRequest
from abreast.schema.settings.config import CONFIG_NAME, read_config


def announce_route(checkout: Path, target: str) -> None:
    config = read_config(checkout / CONFIG_NAME)
    config.target(target)  # A preset would plan, but names no one runner.
    plan = make_plan(config, PlanRequest(event="workflow_dispatch", targets=[target]))
    leg = next(leg for leg in plan.legs if leg.target == target)
    container = container_of(leg.container)
    actions.write_outputs({"leg": {"runs-on": leg.runs_on, "container": container, "extras": leg.extras}})
