"""A compiler's config, and planning under it."""

import tomllib

from abreast.plan.planner import make_plan
from abreast.plan.request import PlanRequest
from abreast.schema.records import parse
from abreast.schema.settings.config import Config

TEXT = """
suites = ["models", "abreast:smoke"]
skip-paths = ["docs/**", "**/*.md"]

[jobs]
lint = {}
build_all = {}
build_packages = {}
regression_test = { needs = ["build_packages"] }
test_amd_mi300 = { needs = ["build_all"], when = "postsubmit", paths = ["compiler/rocm/**"] }
nightly_asan = { when = "schedule" }

[presets]
default = ["x86_64", "cuda"]

[runner-envs]
testing = ["environment=testing"]

[targets.x86_64]
engine = "iree"
runs-on = ["self-hosted", "x64"]

[targets.cuda]
engine = "iree"
device = "cuda"
runs-on = ["self-hosted", "cuda"]

[targets.mi300]
engine = "iree"
device = "rocm"
runs-on = ["self-hosted", "rocm"]
needs = ["build_packages"]
"""
USUAL = ["build_all", "build_packages", "lint", "regression_test"]


def config(more="", text=TEXT):
    """Bare keys in `more` go to the target mi300."""
    return parse(Config, tomllib.loads(text + more), "abreast.toml")


CONFIG = config()


def plan(body="", under=CONFIG, base=None, **request):
    return make_plan(under, PlanRequest(body=body, **{"changed": ["compiler/tile.cpp"]} | request), base)
