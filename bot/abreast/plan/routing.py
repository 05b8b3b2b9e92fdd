"""Targets become matrix jobs: which runner, which image, how many shards."""

from collections.abc import Sequence
from dataclasses import dataclass

from abreast.schema import plugins
from abreast.schema.plan import Leg
from abreast.schema.records import Mode
from abreast.schema.settings.config import HOSTED, Config, Target

# A leg's id names its job. One named like these would be taken for them, even as the required check.
_WORKFLOW_JOBS = ("plan", "progress", "expire", "gate")


@dataclass(frozen=True)
class Router:
    head: Config
    policy: Config  # Says which targets are required.
    routes: Config  # Says where they run.
    environments: Sequence[str] = ()

    def legs(self, name: str, mode: Mode, models: Sequence[str]) -> list[Leg]:
        target = self.head.targets[name]
        route = self.routes.targets.get(name) or Target(engine=target.engine)
        runs_on, container = route.runs_on, route.container
        if mode == "compile" and (self.routes.comp_stats_runs_on or route.device != "cpu"):
            # A device's image expects the device, so it does not come along to a CPU runner.
            runs_on, container = self._compile_runner(), None
        labels = list(runs_on)
        for environment in self.environments:
            labels += self.routes.runner_envs.get(environment, [])
        extras = target.extras
        if extras is None:
            extras = list(plugins.engine(target.engine).extras)
        return [
            Leg(
                id=_leg_id(name, mode, shard, route.shards),
                target=name,
                runs_on=list(dict.fromkeys(labels)),
                mode=mode,
                shard=f"{shard}/{route.shards}",
                models=list(models),
                required=self.policy.targets.get(name, target).required,
                container=container,
                timeout_minutes=route.timeout_minutes,
                extras=extras,
                history=target.base == "history",
            )
            for shard in range(1, route.shards + 1)
        ]

    def _compile_runner(self) -> list[str]:
        if self.routes.comp_stats_runs_on:
            return self.routes.comp_stats_runs_on
        for target in self.routes.targets.values():
            if target.compiles and target.device == "cpu":
                return target.runs_on
        return HOSTED


def _leg_id(target: str, mode: Mode, shard: int, shards: int) -> str:
    words = [target]
    if mode != "measure" or target.lower() in _WORKFLOW_JOBS:
        words.append(mode)
    if shards > 1:
        words.append(f"{shard}of{shards}")
    return " ".join(words)
