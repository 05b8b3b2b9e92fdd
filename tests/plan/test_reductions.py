import pytest

from tests.plan.example import CONFIG, TEXT, USUAL, config, plan

RULE = """
[rules.llvm]
titles = ["integrate llvm*"]
labels = ["llvm"]
benchmarks = ["cuda"]
opt-out = "skip-llvm"
"""
ALWAYS = 'when = "always"\n'
EDIT = ["the edit of abreast.toml"]
WITHOUT_MI300 = TEXT.partition("[targets.mi300]")[0]
RENAMED = TEXT.replace("[targets.mi300]", "[targets.amd]")


@pytest.mark.parametrize(
    ("body", "left_out"),
    [
        ("", []),
        ("ci-extra: all\nbenchmarks: all", []),
        ("ci-skip: nightly_asan", []),
        ("ci-skip: lint", ["the job lint"]),
        ("ci-exactly: lint, regression_test", ["the job build_all", "validation on mi300"]),
        ("ci-skip: cuda", ["timing on cuda"]),
        ("skip-llvm", ["timing on cuda"]),
        ("benchmark-models: gpt, bert*", ["timing on cuda outside bert*, gpt"]),
        ("benchmark-models: *", []),
        ("skip-ci: docs", [*(f"the job {name}" for name in USUAL), "timing on cuda", "validation on mi300"]),
    ],
)
@pytest.mark.parametrize("can_write", [True, False])
def test_a_directive_that_asks_for_less_is_obeyed_and_what_it_leaves_out_is_named(body, left_out, can_write):
    ruled = config(ALWAYS + RULE)
    found = plan(body, under=ruled, base=ruled, title="Integrate LLVM", author_can_write=can_write)
    assert sorted(found.reductions) == sorted(left_out)
    assert found.reduced_by == [f"{body.partition(':')[0]} on line 1 of the description"] * bool(left_out)


def test_narrowing_ones_own_request_leaves_nothing_out():
    assert plan("benchmarks: mi300\nbenchmark-models: bert", under=config(ALWAYS)).reductions == []


@pytest.mark.parametrize("label", ["benchmarks:cuda", "benchmarks:default", "llvm"])
@pytest.mark.parametrize("body", ["skip-ci: no", "ci-skip: cuda", "benchmark-models: bert", "ci-skip: default"])
def test_an_outsiders_description_never_beats_a_label(label, body):
    found = plan(body, under=config(RULE), labels=[label], title="Integrate LLVM", author_can_write=False)
    assert [(leg.mode, leg.models) for leg in found.legs if leg.target == "cuda"] == [("measure", [])]
    assert not any("cuda" in reduction for reduction in found.reductions)
    assert "runs in full despite " + body.partition(":")[0] in found.warnings[0]


def test_what_a_label_needs_runs_too():
    found = plan("skip-ci: no", labels=["benchmarks:mi300"], author_can_write=False)
    assert (found.jobs, found.benchmarks) == (["build_packages"], ["mi300"])


def test_an_author_with_write_access_may_overrule_a_label():
    found = plan("skip-ci: no", labels=["benchmarks:cuda"])
    assert (found.legs, found.warnings) == ([], [])
    assert "timing on cuda" in found.reductions


@pytest.mark.parametrize(
    ("before", "after", "left_out"),
    [
        (ALWAYS, "", "validation on mi300"),
        (ALWAYS, ALWAYS + "required = false", "mi300 as a required target"),
        (ALWAYS, ALWAYS + 'models = ["bert*"]', "the models of mi300 outside bert*"),
        (ALWAYS + 'models = ["a", "b"]', ALWAYS + 'models = ["a"]', "the models of mi300 outside a"),
        (ALWAYS, ALWAYS + 'base = "history"', "a checkout of base for mi300"),
        (ALWAYS + "always-time = true", ALWAYS, "timing on mi300"),
        ('paths = ["compiler/**"]', 'paths = ["other/**"]', "validation on mi300"),
        (RULE, "", "timing on cuda"),
    ],
)
def test_an_edit_of_the_config_that_asks_for_less_is_named_and_its_reverse_is_not(before, after, left_out):
    found = plan(under=config(after), base=config(before), labels=["llvm"], author_can_write=False)
    assert (found.reductions, found.reduced_by) == ([left_out], EDIT)
    if "paths" not in before:
        assert plan(under=config(before), base=config(after), labels=["llvm"]).reductions == []


def test_a_preset_that_head_narrows_does_not_narrow_its_label_unseen():
    head = config(text=TEXT.replace('["x86_64", "cuda"]', '["x86_64"]'))
    assert plan(under=head, base=CONFIG, labels=["benchmarks:default"]).reductions == ["timing on cuda"]


def test_a_label_may_name_a_target_that_base_lacks():
    found = plan(base=config(text=WITHOUT_MI300), labels=["benchmarks:mi300"], author_can_write=False)
    assert (found.benchmarks, found.reductions, found.warnings) == (["mi300"], [], [])


@pytest.mark.parametrize("base", [None, config(text=""), config('paths = ["[z-a]"]')], ids=["none", "empty", "broken"])
def test_without_a_usable_base_heads_config_says_what_is_due(base):
    assert plan("ci-skip: lint", base=base).reductions == ["the job lint"]


@pytest.mark.parametrize(
    ("head", "more", "removed"),
    [
        (WITHOUT_MI300, "", ["mi300"]),
        (WITHOUT_MI300, "required = false", []),
        (RENAMED, "", ["mi300"]),
        (RENAMED + '[aliases]\n"*/*/mi300" = "*/*/amd"', "", []),
        (RENAMED + '[aliases]\n"*/*/mi300" = "*/*/a"\n"*/*/a" = "*/*/amd"', "", []),
        (RENAMED + '[aliases]\n"*/*/mi300" = "*/*/a"\n"*/*/a" = "*/*/mi300"', "", ["mi300"]),
        (WITHOUT_MI300 + '[aliases]\n"*/*/mi300" = "*/*/cuda"', "", ["mi300"]),
        (RENAMED + '[aliases]\n"*/*/mi300" = "*/*/amd"\n"*/*/b" = "*/*/amd"', '[targets.b]\nengine = "iree"', ["b"]),
    ],
    ids=["deleted", "optional", "renamed", "aliased", "twice", "to nothing", "to one of base's", "two to one"],
)
def test_a_required_target_that_head_lacks_is_removed_unless_an_alias_renames_it(head, more, removed):
    assert plan(under=config(text=head), base=config(more)).removed_targets == removed


def test_a_renamed_target_owes_what_it_owed_under_its_old_name():
    alias = '[aliases]\n"*/*/mi300" = "*/*/amd"'
    assert plan(under=config(ALWAYS + alias, RENAMED), base=config(ALWAYS)).reductions == []
    assert plan(under=config(alias, RENAMED), base=config(ALWAYS)).reductions == ["validation on amd"]
    on_cpu = config(ALWAYS + alias, RENAMED.replace('device = "rocm"', ""))
    assert plan(under=on_cpu, base=config(ALWAYS)).reductions == ["iree on rocm for amd"]


def test_an_outsider_cannot_opt_out_of_a_rule_that_a_label_matches():
    found = plan("skip-llvm", under=config(RULE), labels=["llvm"], title="Integrate LLVM", author_can_write=False)
    assert (found.benchmarks, found.reductions) == (["cuda"], [])
