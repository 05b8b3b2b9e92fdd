"""Links in a suite."""

import pytest

from abreast.schema.errors import InputError
from abreast.schema.settings.config import Config
from abreast.suite.find import find_models
from tests.support import write

MODEL = 'command = ["true"]'


def names(root, files, links):
    write(root, {"suite/README": "", **files})
    for link, target in links.items():
        (root / link).symlink_to(target)
    return [found.name for found in find_models(Config(suites=["suite"]), root)]


def test_a_linked_folder_may_hold_models_of_every_kind(tmp_path):
    files = {
        "group/m/model.toml": MODEL,
        "group/ops/operators.toml": '["aten.relu"]\nsmall = "([T([2], f32)], {})"',
        "group/Net/Net.py": "",
        "group/Net/Net.json": '{"model_tests": {"small": "([T([2], f32)], {})"}}',
    }
    assert names(tmp_path, files, {"suite/a": "../group", "suite/b": "../group"}) == ["Net", "aten.relu", "m"]


def test_a_linked_model_takes_the_links_name(tmp_path):
    assert names(tmp_path, {"suite/m/model.toml": MODEL}, {"suite/again": "m"}) == ["again", "m"]


def test_folders_that_link_to_each_other_are_searched_once(tmp_path):
    files = {"suite/a/m/model.toml": MODEL, "b/n/model.toml": MODEL}
    assert names(tmp_path, files, {"suite/a/to-b": "../../b", "b/to-a": "../suite/a"}) == ["m", "n"]


def test_a_link_inside_a_model_is_only_that_models_file(tmp_path):
    files = {"suite/m/model.toml": MODEL, "suite/n/model.toml": MODEL}
    assert names(tmp_path, files, {"suite/n/parent": "../m", "suite/n/weights": "../../built"}) == ["m", "n"]


@pytest.mark.parametrize("link", ["suite/gone", "suite/m/model.toml"])
def test_a_link_that_leads_nowhere_is_named(tmp_path, link):
    with pytest.raises(InputError, match=f'{link}: this link in a suite leads to "../nowhere"'):
        names(tmp_path, {"suite/m/README": ""}, {link: "../nowhere"})
