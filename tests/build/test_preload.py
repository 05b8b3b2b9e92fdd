"""What a fork server imports for its workers."""

from abreast.api import Needs, Step
from abreast.api.steps import NUMPY
from abreast.build.sandbox import sandbox_for
from abreast.run.preparation import lone_side
from abreast.schema.settings.config import Config
from abreast.worker.installation import Describe
from tests.support import RIGHT, benchmark, config


def test_short_tasks_that_need_numpy_do_not_each_import_it(tmp_path):
    found = benchmark(tmp_path, RIGHT, config("iree")["abreast.toml"])
    step = Step(Describe(), Needs((NUMPY,)), cacheable=True)
    with lone_side(tmp_path, Config(), found.engine) as side:
        assert sandbox_for(step, found, side).server.startup.preload == ("numpy",)
