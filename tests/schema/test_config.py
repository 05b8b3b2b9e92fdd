import pytest

from abreast.schema.errors import InputError
from tests.plan.example import config

TARGET = '[targets.cpu]\nengine = "iree"\n'


@pytest.mark.parametrize(
    ("text", "message"),
    [
        (
            '[jobs.build]\n[jobs.test]\nneeds = ["biuld"]',
            'jobs.test.needs: there is no job "biuld". Did you mean "build"',
        ),
        (TARGET + '[jobs.test]\nneeds = ["cpu"]', 'there is no job "cpu"'),
        ('[jobs.a]\nneeds = ["b"]\n[jobs.b]\nneeds = ["a"]', "a → b → a is a circle"),
        (TARGET + '[presets]\nfast = ["cup"]', 'presets.fast: .* Did you mean "cpu"'),
        ('[presets]\nfast = ["fast"]', "is a circle"),
        (TARGET + "[jobs.CPU]", "targets.cpu: the name is taken by jobs.CPU"),
        ("[jobs.all]", "reserved"),
        ("[presets]\ncomp-stats = []", "reserved"),
        ("[jobs.default]", "belongs to a preset"),
        ('[jobs."unit tests"]', "unit tests: a name has at most 64 letters"),
        (TARGET + "runs-on = []", "targets.cpu.runs-on"),
        (TARGET + 'container = "ubuntu"', "targets.cpu.container .* table"),
        (TARGET + 'extras = ["pytorch"]', 'Did you mean "torch"'),
        (TARGET + '[rules.bump]\nbenchmarks = ["cpu"]', "rules.bump: this rule matches no pull request"),
        ('[rules.bump]\ntitles = ["*"]', "rules.bump: this rule adds nothing"),
        ('[rules.bump]\ntitles = ["*"]\njobs = ["lint"]', "rules.bump.jobs: there is no job"),
    ],
)
def test_a_config_that_cannot_be_planned_is_refused_with_the_key_and_the_fix(text, message):
    with pytest.raises(InputError, match=f"^abreast.toml: .*{message}"):
        config(text=text)


def test_presets_nest_and_default_is_every_target_unless_it_is_given():
    found = config(
        text=TARGET + '[targets.gpu]\nengine = "iree"\n[presets]\na = ["b", "gpu"]\nb = ["gpu", "comp-stats"]'
    )
    assert found.targets_in("a") == ["gpu", "comp-stats"]
    assert found.targets_in("default") == ["cpu", "gpu"]
