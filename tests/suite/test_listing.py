import json

from tests.support import invoke, model, project

CONFIG = """
suites = ["models"]
[targets.mi300]
engine = "iree"
device = "rocm"
chip = "gfx942"
compile-flags = ["--target"]
run-flags = ["--device_allocator=caching"]
env = { A = "1", B = "1" }
[models.m]
compile-flags = ["--config"]
"""
MODEL = """
mlir = "m.mlir"
compile-flags = ["--model"]
[on.target.mi300]
compile-flags = ["--on-target"]
tuning-spec = "spec.mlir"
[on.device.rocm]
compile-flags = ["--on-device"]
env = { B = "2" }
xfail = { stage = "compile", reason = "not yet" }
"""


def test_list_shows_what_all_the_layers_add_up_to(tmp_path):
    project(tmp_path, model("m", MODEL), config=CONFIG)
    assert invoke("list", "--set=compile-flags=--set", cwd=tmp_path).stdout.splitlines() == [
        "m/default/mi300",
        "  compile-flags: --iree-hal-target-device=hip --iree-rocm-target=gfx942"
        " --target --model --on-device --on-target --config --set",
        "  tuning-spec: spec.mlir",
        "  run-flags: --device_allocator=caching",
        "  env: A=1 B=2",
        "  xfail: at compile: not yet",
    ]
    [listed] = json.loads(invoke("list", "--format=json", cwd=tmp_path).stdout)["benchmarks"]
    assert (listed["id"], listed["options"]["env"]) == ("m/default/mi300", {"A": "1", "B": "2"})


def test_list_says_how_to_select_a_large_model(tmp_path):
    project(tmp_path, model("big", 'mlir = "m"\ntags = ["large"]'))
    assert "Name it in a target's `models`" in invoke("list", "--model=big", cwd=tmp_path, status=2).stderr
