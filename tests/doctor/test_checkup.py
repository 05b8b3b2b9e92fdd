import os
import re
from unittest import mock

import pytest

from abreast.commands.scaffold import Home, initialise
from abreast.doctor.checkup import examine
from abreast.doctor.config import check_config
from abreast.doctor.machine import check_machine
from abreast.doctor.workflows import check_workflows
from abreast.schema.errors import InputError, MachineError
from abreast.schema.settings.config import read_config
from tests import tools
from tests.github.conformance import check_traffic
from tests.github.fake import FakeGitHub
from tests.plan.example import config
from tests.support import write

CALLER = ".github/workflows/abreast.yml"
OWN_JOB = "jobs:\n  lint:\n    if: contains(fromJSON(needs.plan.outputs.jobs), 'lint')\n"
ROCM = 'setup = "true"\n[targets.mi300]\nengine = "iree"\ndevice = "rocm"\nchip = "gfx942"'


@pytest.fixture
def root(repo):
    initialise(repo.root, Home("example/abreast", "a" * 40), [])
    return repo.root


def complaints(findings):
    return "\n".join(f"{each.level}: {each.text}" for each in findings if each.level != "ok")


def of_files(root):
    found = read_config(root / "abreast.toml")
    return complaints([*check_config(found, root), *check_workflows(found, root)])


def test_what_init_writes_and_this_projects_own_files_are_sound(root):
    assert of_files(root) == ""
    assert of_files(tools.ROOT) == ""


@pytest.mark.parametrize(
    ("file", "old", "new", "complaint"),
    [
        (CALLER, ", edited", "", "error: abreast.yml: the gate can go stale. Add edited"),
        (CALLER, "  pull_request:\n", "  pull_request:\n    paths: [src]\n", "a path filter"),
        (CALLER, "  merge_group:", "  pull_request_target:", "would give a fork a write token"),
        (CALLER, "cancel-in-progress: $", "cancel-in-progress: true #", "a label must wait"),
        (CALLER, "actions: read", "", "Give it actions: read"),
        (CALLER, "name: abreast", "name: perf", 'Forks get no comment: .* "perf"'),
        (CALLER, "name: abreast", "name: perf", "An older pass stands"),
        (CALLER, "a" * 40, "main", "warning: .* can move"),
        (
            CALLER,
            "example/abreast",
            "YOUR_ORG/abreast",
            "YOUR_ORG/abreast is still named in abreast.yml. .*init --upgrade",
        ),
        (CALLER, "/abreast.yml@", "/other.yml@", "No workflow calls abreast"),
        (CALLER, "/abreast.yml@", "/plan.yml@", "has no gate, .* Remove edited, labeled, unlabeled"),
        (CALLER, "jobs:", "jobs: [", "not valid YAML"),
        (CALLER, "    uses:", "    needs: build\n    uses:", r"(?s)!cancelled\(\).*toJSON\(needs\)"),
        (CALLER, "jobs:\n", OWN_JOB, '(?s)does not need lint.*"lint", which is in no plan'),
        ("abreast.toml", "[presets]", "[jobs.lint]\n[presets]", "No job obeys the plan for lint"),
        ("abreast.toml", '"benchmarks"]', '"bench"]', 'no folder "bench"'),
        ("abreast.toml", "when =", 'models = ["gpt"]\nwhen =', "cpu has no model"),
        ("abreast.toml", '"benchmarks"]', '"abreast:smoke"]', '(?s)Add "onnx" to the target.s extras.*Add "torch"'),
        (
            "abreast.toml",
            '"benchmarks"]',
            '"abreast:smoke"]\nsetup = "make"',
            '^warning: .* may not install. Add "onnx"',
        ),
        ("abreast.toml", 'extras = ["iree"]', 'extras = ["models"]', 'cannot run dense-layer. Add "iree"'),
        ("abreast.toml", "when =", "shards = 3\nwhen =", "3 shards for 1 case"),
        (
            "abreast.toml",
            "when =",
            'wheels = { artifact = "a", workflow = "ci.yml" }\nwhen =',
            'no workflow is "ci.yml"',
        ),
        ("benchmarks/dense-layer/model.toml", "inputs =", "input =", 'Did you mean "inputs"'),
    ],
)
def test_a_mistake_in_the_wiring_is_found(root, file, old, new, complaint):
    write(root, {file: (root / file).read_text().replace(old, new)})
    assert re.search(complaint, of_files(root))


def test_the_machines_clock_and_gpu_are_read_from_the_kernel(tmp_path):
    def found():
        return complaints(check_machine(config(text=ROCM), ["mi300"], tmp_path))

    cpus, node = "sys/devices/system/cpu", "sys/class/kfd/kfd/topology/nodes/1/properties"
    write(tmp_path, {f"{cpus}/cpu0/cpufreq/scaling_governor": "powersave\n", f"{cpus}/cpufreq/boost": "1\n"})
    assert all(part in found() for part in ("governor is powersave", "Turbo is on", "error: mi300", "no /dev/kfd"))
    write(tmp_path, {"dev/kfd": "", "dev/dri/renderD128": "", node: "drm_render_minor 128\ngfx_target_version 90010\n"})
    assert "the GPU is gfx90a" in found()
    write(tmp_path, {node: "drm_render_minor 128\ngfx_target_version 90402\n"})
    assert "mi300" not in found()


def test_a_missing_device_is_an_error_only_for_a_target_that_is_insisted_on(root):
    too_many = f"threads = {os.cpu_count() + 1}\nwhen ="
    write(root, {"abreast.toml": (root / "abreast.toml").read_text().replace("when =", too_many)})
    shown = []
    examine(root, [], False, shown.append)
    assert "warning cpu cannot run here" in shown[-1]
    with pytest.raises(MachineError):
        examine(root, ["cpu"], False, shown.append)
    with pytest.raises(InputError, match='Did you mean "cpu"'):
        examine(root, ["cpuu"], False, shown.append)


def test_the_labels_that_are_missing_are_created_once(root):
    with FakeGitHub().serving() as github, mock.patch.dict(os.environ, github.env):
        github.labels.append({"name": "Benchmarks:CPU"})
        for _ in range(2):
            examine(root, [], True, lambda _: None)
    names = ["Benchmarks:CPU", "accept-regression", "accept-change"]
    names += ["benchmarks:default", "benchmarks:all", "benchmarks:comp-stats"]
    assert [label["name"] for label in github.labels] == names
    assert github.labels[-2]["description"] == "Benchmark every target"
    check_traffic(github.traffic)


@pytest.mark.engines
@pytest.mark.parametrize(
    ("main", "follow_up", "complaint"),
    [
        ("engine==1, other @ https://example.com/o.whl", "engine==1, other @ https://example.com/o.whl", "^$"),
        ("engine==1", "", "error: abreast-comment.yml: jobs.abreast lacks the engine openvino"),
        ("engine==1", "engine==2", "warning: .* different `plugins`"),
        ("a, ./head/engine", "a, ./head/engine", "error: .* holds a path"),
        ("engine @ tools/engine", "engine @ tools/engine", "error: .* holds a path"),
    ],
)
def test_every_call_must_install_the_same_plug_ins(root, main, follow_up, complaint):
    write(root, dict.fromkeys([".github/workflows/abreast-commands.yml"]))
    others = {f".github/workflows/abreast-{name}.yml": follow_up for name in ("comment", "status")}
    for name, plugins in {CALLER: main, **others}.items():
        write(root, {name: f'{(root / name).read_text()}    with:\n      plugins: "{plugins}"\n'})
    write(root, {"abreast.toml": 'targets.cpu = { engine = "openvino" }'})
    assert re.search(complaint, complaints(check_workflows(read_config(root / "abreast.toml"), root)))


@pytest.mark.parametrize(("owner", "complaint"), [("Example", "^$"), ("other", "^error: .*would never start")])
def test_another_owners_workflows_cannot_have_self_hosted_runners(repo, root, owner, complaint):
    repo.git("remote", "add", "origin", f"git@github.com:{owner}/compiler.git")
    assert of_files(root) == ""
    write(root, {"abreast.toml": (root / "abreast.toml").read_text().replace('"ubuntu-latest"', '"self-hosted"')})
    assert re.search(complaint, of_files(root))
    initialise(root, None, [], upgrade=True)
    assert of_files(root) == ""
    next(root.glob(".github/abreast/*.whl")).unlink()
    assert "whl, which is not there" in of_files(root)
