from abreast.schema.settings.config import read_config
from abreast.suite.expand import expand
from abreast.suite.find import find_models
from abreast.suite.select import unmatched_globs
from tests.support import write


def test_every_glob_of_a_target_that_selects_nothing_is_named(tmp_path):
    config = """
    suites = ["models"]
    [targets.all-models]
    engine = "command"
    [targets.some]
    engine = "command"
    models = ["typo", "M*", "tag:fast", "tag:slow", "m/default/*", "kernel:*", "graph", "typo"]
    """
    models = {"models/m/model.toml": 'command = ["true"]\ntags = ["fast"]', "models/graph/model.toml": 'mlir = "g"'}
    write(tmp_path, {"abreast.toml": config, **models})
    config = read_config(tmp_path / "abreast.toml")
    found = find_models(config, tmp_path)
    unmatched = {
        name: unmatched_globs(target, expand(config, name, found, tmp_path)) for name, target in config.targets.items()
    }
    assert unmatched == {"all-models": [], "some": ["typo", "tag:slow", "graph"]}
