import pytest

from abreast.schema.errors import InputError
from tests.plan.example import CONFIG, TEXT, USUAL, config, plan

TARGETS = ["cuda", "mi300", "x86_64"]
RULE = config("""
[rules.llvm]
titles = ["integrate llvm*"]
branches = ["integrates/*"]
labels = ["llvm-integrate"]
jobs = ["nightly_asan"]
benchmarks = ["default"]
opt-out = "skip-llvm-benchmark"
""")
TORCH = config("""
[targets.eager]
engine = "torch"
models = ["resnet*"]

[targets.drivers]
engine = "command"
models = ["resnet50", "optim"]
""")


def usual(*more, less=()):
    return sorted({*USUAL, *more} - {*less})


def legs(found):
    return [(leg.target, leg.mode, *leg.models) for leg in found.legs]


@pytest.mark.parametrize(
    ("body", "facts", "jobs", "benchmarks"),
    [
        ("", {}, USUAL, []),
        ("", {"changed": None}, USUAL, []),
        ("ci-exactly: regression_test", {}, ["build_packages", "regression_test"], []),
        ("ci-exactly: cuda", {}, ["cuda"], []),
        ("ci-exactly: default", {}, ["cuda", "x86_64"], []),
        ("ci-exactly: lint\nbenchmarks: mi300", {}, ["build_packages", "lint"], ["mi300"]),
        ("ci-extra: nightly_asan\nci-extra: cuda", {}, usual("nightly_asan", "cuda"), []),
        ("ci-extra: all", {}, sorted(CONFIG.work), []),
        ("ci-extra: all\nci-skip: build_all", {}, usual("nightly_asan", *TARGETS, less=["build_all"]), []),
        ("ci-skip: lint", {}, usual(less=["lint"]), []),
        ("ci-skip: build_packages", {}, ["build_all", "lint"], []),
        ("ci-skip: all\nci-extra: regression_test", {}, ["build_packages", "regression_test"], []),
        ("ci-skip: all\nbenchmarks: default", {}, [], ["cuda", "x86_64"]),
        ("ci-skip: cuda\nbenchmarks: default", {}, USUAL, ["x86_64"]),
        ("skip-ci: a comment", {"labels": ["benchmarks:cuda"]}, [], []),
        ("benchmark-extra: mi300", {"labels": ["Benchmarks: CUDA", "bug"]}, USUAL, ["cuda", "mi300"]),
        ("benchmarks: all", {}, USUAL, TARGETS),
        ("benchmarks: cuda\nci-extra: cuda", {}, USUAL, ["cuda"]),
        ("benchmark-models: bert", {}, USUAL, ["cuda", "x86_64"]),
        ("", {"changed": ["README.md", "docs/a/b.png"]}, [], []),
        ("benchmarks: mi300", {"changed": ["README.md"]}, ["build_packages"], ["mi300"]),
        ("", {"changed": ["models/bert/notes.md"]}, USUAL, []),
        ("", {"changed": ["compiler/rocm/a b.cpp"]}, usual("test_amd_mi300"), []),
        ("", {"changed": ["compiler/rocm/README.md", "a.c"]}, USUAL, []),
        ("", {"changed": ["README.md"], "changed_more": True}, usual("test_amd_mi300"), []),
        ("skip-ci: x", {"event": "push", "changed": ["README.md"]}, usual("test_amd_mi300"), ["cuda", "x86_64"]),
        ("", {"event": "schedule"}, usual("test_amd_mi300", "nightly_asan"), ["cuda", "x86_64"]),
        ("skip-ci: x", {"event": "merge_group", "labels": ["benchmarks:cuda"]}, USUAL, []),
        ("", {"event": "workflow_dispatch"}, [], ["cuda", "x86_64"]),
        ("ci-exatcly: lint", {"event": "workflow_dispatch", "targets": ["mi300"]}, ["build_packages"], ["mi300"]),
    ],
)
def test_a_request_gives_its_jobs_and_benchmarks_and_a_reason_for_everything(body, facts, jobs, benchmarks):
    found = plan(body, **facts)
    assert (found.jobs, found.benchmarks) == (jobs, benchmarks)
    for name in CONFIG.work:
        [note] = [note for note in found.notes if note.startswith(f"{name} ")]
        assert ("does not run" in note) == (name not in jobs + benchmarks)


@pytest.mark.parametrize(
    ("body", "labels", "message"),
    [
        ("", ["benchmarks:tpu"], 'label "benchmarks:tpu": there is no target'),
        ("ci-exactly: lint\nci-extra: build_all", [], "Keep either ci-exactly or ci-extra"),
        ("ci-exactly: lint\nci-skip: build_all", [], "Keep either ci-exactly or ci-skip"),
        ("skip-ci: no need\nci-exactly: lint", [], "Keep either skip-ci or ci-exactly"),
        ("ci-extra: lint\nci-skip: lint", [], "lint is both added and skipped"),
        ("ci-skip: build_packages", ["benchmarks:mi300"], "it needs build_packages"),
        ("RUN_TORCHBENCH: resnet50", [], "no target that runs PyTorch"),
    ],
)
def test_a_contradiction_is_an_error(body, labels, message):
    with pytest.raises(InputError, match=message):
        plan(body, labels=labels)


def test_the_reasons_name_who_asked():
    notes = plan("x\nci-skip: build_packages", labels=["benchmarks:cuda"], changed=["compiler/rocm/a.cpp"]).notes
    assert 'cuda is timed: the label "benchmarks:cuda" asks for cuda.' in notes
    assert "test_amd_mi300 runs: compiler/rocm/a.cpp changed." in notes
    assert any(note.startswith("regression_test does not run: it needs build_packages, and ci-skip") for note in notes)


@pytest.mark.parametrize("pattern", ["[z-a]", "!"])
def test_a_path_pattern_that_cannot_be_read_is_an_error(pattern):
    with pytest.raises(InputError, match=r"as in \.gitignore"):
        plan(under=config(f'paths = ["{pattern}"]'))


def test_skip_paths_never_cover_the_config():
    assert plan(under=config(text=TEXT.replace("docs/**", "*.toml")), changed=["abreast.toml"]).jobs == USUAL


@pytest.mark.parametrize(
    "facts", [{"title": "Integrate LLVM at 1a2b"}, {"branch": "integrates/llvm-9"}, {"labels": ["llvm-integrate"]}]
)
def test_a_rule_adds_to_its_kind_of_pull_request_unless_that_opts_out(facts):
    found = plan(under=RULE, **facts)
    assert (found.jobs, found.benchmarks) == (usual("nightly_asan"), ["cuda", "x86_64"])
    for body in ("skip-llvm-benchmark", "Skip_LLVM_Benchmark: only a revert"):
        found = plan(body, under=RULE, **facts)
        assert (found.jobs, found.benchmarks) == (USUAL, [])
    assert plan(under=RULE, title="Do not integrate LLVM").benchmarks == []


def test_shards_become_legs_with_the_targets_runner_image_and_timeout():
    more = 'shards = 2\ntimeout-minutes = 45\ncontainer = { image = "rocm/dev", options = "--device /dev/kfd" }'
    first, second = plan("benchmarks: mi300\nrunner-env: testing", under=config(more)).matrix.include
    assert (first.shard, second.shard, second.id) == ("1/2", "2/2", "mi300 2of2")
    assert first.runs_on == ["self-hosted", "rocm", "environment=testing"]
    assert (first.container.options, first.timeout_minutes) == ("--device /dev/kfd", 45)


@pytest.mark.parametrize("name", ["plan", "progress", "gate", "Gate"])
def test_a_targets_job_never_takes_the_name_of_one_of_the_workflows_own(name):
    (leg,) = plan(f"benchmarks: {name}", under=config(text=f'[targets.{name}]\nengine = "iree"')).legs
    assert (leg.id, leg.target) == (f"{name} measure", name)


def test_a_matrix_past_githubs_limit_is_refused():
    assert len(plan("benchmarks: mi300", under=config("shards = 256")).legs) == 256
    with pytest.raises(InputError, match="257 matrix jobs"):
        plan("benchmarks: mi300, cuda", under=config("shards = 256"))


def test_comp_stats_compiles_on_a_cpu_runner_what_is_not_timed_anyway():
    found = plan("benchmarks: comp-stats, cuda", under=config('container = { image = "rocm/dev" }'))
    assert legs(found) == [("x86_64", "compile"), ("cuda", "measure"), ("mi300", "compile")]
    assert (found.legs[2].runs_on, found.legs[2].container) == (["self-hosted", "x64"], None)
    assert found.benchmarks == ["cuda"]
    own = config(text='comp-stats-runs-on = ["big"]\n' + TEXT)
    assert {tuple(leg.runs_on) for leg in plan("benchmarks: comp-stats", under=own).legs} == {("big",)}


def test_narrowing_what_is_timed_does_not_narrow_what_is_validated():
    found = plan("benchmarks: cuda\nbenchmark-models: bert*\nci-extra: cuda")
    assert legs(found) == [("cuda", "measure", "bert*"), ("cuda", "validate")]


def test_run_torchbench_goes_to_the_targets_that_have_the_models():
    found = plan("RUN_TORCHBENCH: resnet18, optim", under=TORCH)
    assert legs(found) == [("eager", "measure", "resnet18"), ("drivers", "measure", "optim")]
    assert legs(plan("RUN_TORCHBENCH: ALL", under=TORCH)) == [("eager", "measure"), ("drivers", "measure")]
    assert legs(plan("RUN_TORCHBENCH: resnet18\nbenchmarks: eager", under=TORCH)) == [("eager", "measure")]


@pytest.mark.parametrize(
    ("body", "facts", "expected"),
    [
        ("", {}, []),
        ("ci-extra: mi300", {}, [("mi300", "measure")]),
        ("", {"changed": ["rocm/a.c"]}, [("mi300", "measure")]),
        ("", {"changed": ["rocm/a.c"], "event": "merge_group"}, [("mi300", "measure")]),
        ("ci-extra: mi300\nbenchmarks: mi300\nbenchmark-models: bert", {}, [("mi300", "measure")]),
        ("ci-skip: mi300", {"changed": ["rocm/a.c"]}, []),
        ("benchmarks: comp-stats", {}, [("x86_64", "compile"), ("cuda", "compile"), ("mi300", "compile")]),
    ],
)
def test_a_target_with_always_time_is_timed_wherever_it_would_be_validated(body, facts, expected):
    assert legs(plan(body, under=config('always-time = true\npaths = ["rocm/**"]'), **facts)) == expected


def test_a_pull_request_cannot_loosen_its_own_gate():
    found = plan("benchmarks: mi300", under=config("required = false\n[gate]\nfail-on = []"), base=CONFIG)
    assert found.gate == CONFIG.gate
    assert found.legs[0].required


@pytest.mark.parametrize("event", ["push", "schedule", "merge_group"])
def test_where_nobody_can_accept_it_a_regression_or_a_removal_is_shown_but_does_not_fail(event):
    found = plan(event=event)
    assert set(CONFIG.gate.fail_on) - set(found.gate.fail_on) == {"regression"}
    assert found.accepted_changes == ["*"]


def test_a_fork_cannot_choose_its_runner_its_image_or_its_share_of_them():
    more = 'shards = 99\ncontainer = { image = "x", options = "--privileged" }\n'
    more += '[targets.new]\nengine = "iree"\nruns-on = ["signer"]'
    head = config(
        more, TEXT.replace('"rocm"]', '"signer"]').replace('testing = ["environment=testing"]', 'own = ["signer"]')
    )
    found = plan("benchmarks: mi300, new\nrunner-env: own", under=head, base=CONFIG, fork=True)
    assert [(leg.runs_on, leg.container) for leg in found.legs] == [
        (["self-hosted", "rocm"], None),
        (["ubuntu-latest"], None),
    ]
    assert [warning.split(":")[0] for warning in found.warnings] == [
        "new runs on ubuntu-latest",
        "Ignored runner-env own",
    ]
    assert plan("benchmarks: cuda", fork=True).legs[0].runs_on == ["ubuntu-latest"]


def test_an_empty_config_does_not_pass_in_silence():
    assert "nothing can run" in plan(under=config(text="")).warnings[0]
