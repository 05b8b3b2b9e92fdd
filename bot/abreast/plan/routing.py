"""Targets become matrix jobs: which runner, which image, how many shards."""

from collections.abc import Sequence
from dataclasses import dataclass

from abreast.schema import plugins
from abreast.schema.plan import Leg
from abreast.schema.records import Mode
from abreast.schema.settings.config import HOSTED, Config, Target

# A leg's id names its job. One named like these would be taken for them, even as the required check.
_WORKFLOW_JOBS = ("plan", "progress", "gate")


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
        added = [label for each in self.environments for label in self.routes.runner_envs.get(each, [])]
        title = f"{name} {mode}" if mode != "measure" or name.lower() in _WORKFLOW_JOBS else name
        return [
            Leg(
                id=title + (f" {shard}of{route.shards}" if route.shards > 1 else ""),
                target=name,
                runs_on=list(dict.fromkeys([*runs_on, *added])),
                mode=mode,
                shard=f"{shard}/{route.shards}",
                models=list(models),
                required=self.policy.targets.get(name, target).required,
                container=container,
                timeout_minutes=route.timeout_minutes,
                extras=list(plugins.engine(target.engine).extras) if target.extras is None else target.extras,
                history=target.base == "history",
            )
            for shard in range(1, route.shards + 1)
        ]

    def _compile_runner(self) -> list[str]:
        cpus = (each.runs_on for each in self.routes.targets.values() if each.compiles and each.device == "cpu")
        return self.routes.comp_stats_runs_on or next(cpus, HOSTED)
