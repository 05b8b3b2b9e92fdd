import json

import pytest

from abreast.schema.errors import InputError
from abreast.schema.settings.config import Config
from abreast.suite.find import find_models
from tests.support import write

CASE = "([], {'x': T([2, 128], f32)})"
FILE = {
    "model_config": {"init_args": {"width": 128}},
    "ops": {"forward": ["aten.mm.default"], "backward": []},
    "model_tests": {"small": CASE},
    "metadata": {"description": "A toy", "author": "unknown keys are passed over"},
}


def found(root, content, **more):
    text = content if isinstance(content, bytes) else json.dumps(content)
    write(root, {"models/Toy/Toy.py": "", "models/Toy/Toy.json": text, **more})
    return find_models(Config(suites=["models"]), root)


def test_a_model_folder_loads_unchanged(tmp_path):
    (toy,) = found(tmp_path, json.dumps(FILE).encode("utf-8-sig"))
    assert (toy.name, toy.model.torch, toy.model.args) == ("Toy", "Toy.py:Toy", {"width": 128})
    assert (toy.model.cases["small"].arguments, toy.model.ops.forward) == (CASE, ["aten.mm.default"])


def test_a_model_toml_beside_the_json_takes_its_place(tmp_path):
    (toy,) = found(tmp_path, FILE, **{"models/Toy/model.toml": 'torch = "Toy.py:other"'})
    assert toy.model.torch == "Toy.py:other"


@pytest.mark.parametrize(
    ("content", "message"),
    [
        ([], "the content must be an object"),
        ({}, 'it has no "model_tests"'),
        (FILE | {"model_config": {"init_args": 3}}, "model_config.init_args must be an object"),
        (FILE | {"model_tests": {"a": 1}}, "model_tests.a is not a string"),
        (FILE | {"model_tests": {"a": "([x], {})"}}, "model_tests.a: column 3"),
    ],
)
def test_a_wrong_file_is_named_with_its_key(tmp_path, content, message):
    with pytest.raises(InputError, match=f"Toy.json: {message}"):
        found(tmp_path, content)
