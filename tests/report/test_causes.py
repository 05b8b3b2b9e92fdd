import json

from abreast.compare.judge import judge
from abreast.report.render import render
from abreast.schema.results import SideFacts
from tests.compare.builders import benchmark, exact, failed, passed, results, row, timing
from tests.report.github import to_html
from tests.report.scenes import slowdown, wrong_output


def slower(explanation, base=None, head=None):
    return benchmark("e5", passed(timing(50), **base or {}), passed(timing(55), **head or {}), explanation=explanation)


def lines_under_rows(*benchmarks, **fields):
    comment = render(judge([results(*benchmarks, **fields)]), "comment")
    return [line.strip("| ").removeprefix("↳ ") for line in comment.splitlines() if line.startswith("| ↳")]


def test_the_comment_has_one_line_under_each_finding():
    assert lines_under_rows(benchmark("vit", passed(), failed(), explanation=wrong_output()), slower(slowdown())) == [
        "First wrong: `layer.3` (`MatMul`), 5.0% off base.",
        "86% of it: `layer.7.mlp` (`matmul_128x1536x384`), 1.90 → 6.40 ms.",
    ]
    spread = slower(slowdown(finding="spread", changes={"split": 49}))
    assert lines_under_rows(spread) == ["Spread over the model (operations: 49 split)."]


def test_a_finding_that_was_not_explained_still_says_what_differs():
    base = {"options": {"compile-flags": ["-O3", "--cpu=host"], "budget": 1}, "files": {"m.mlir": "a" * 64}}
    head = {"options": {"compile-flags": ["-O3", "--cpu=generic"], "env": {"OMP": "1"}}, "files": {"m.mlir": "b" * 64}}
    sides = {"base": SideFacts(packages={"iree": "3.13"}), "head": SideFacts(packages={"iree": "3.14"})}
    assert lines_under_rows(slower(None, base, head), **sides) == ["Head adds `--cpu=generic`, and 3 more."]
    found = row(judge([results(slower(None, base, head), **sides)]), "e5").differences
    assert [(one.kind, one.name, one.base, one.head) for one in found] == [
        ("flags", "compile-flags", "--cpu=host", "--cpu=generic"),
        ("environment", "OMP", None, "1"),
        ("package", "iree", "3.13", "3.14"),
        ("file", "m.mlir", "aaaaaaaa", "bbbbbbbb"),
    ]


def test_a_new_graph_break_is_named_though_an_old_one_has_moved():
    old, new = ["lib.py:5: print"], ["lib.py:7: print", "lib.py:9: Data-dependent branching"]
    sides = [passed({"graph-breaks": exact(len(reasons), reasons=reasons)}) for reasons in (old, new)]
    assert lines_under_rows(benchmark("net", *sides)) == ["`lib.py:9: Data-dependent branching`."]
    assert not judge([results(benchmark("net", *sides))]).passed


def test_counts_decide_no_verdict_and_a_model_that_int8_hardly_touched_is_remarked_on():
    sides = [passed(timing(5), counts={"% of weights quantized": 8, "graphs": graphs}) for graphs in (1, 2)]
    report = judge([results(benchmark("resnet", *sides))])
    assert report.passed
    assert "int8 quantized less than half of the weights of resnet/default/cpu (8%)." in render(report, "comment")
    assert "| graphs | 2 (vs. 1) |" in render(report, "full")


def test_a_layers_name_stays_text_in_every_format():
    name = '<img src=x>`|@octocat"\n#1'
    report = judge(
        [results(slower(slowdown(name)), benchmark("vit", passed(), failed(), explanation=wrong_output(name)))]
    )
    for page in (to_html(render(report, "comment")), to_html(render(report, "full")), render(report, "html")):
        assert "<img src=x" not in page
        assert "&lt;img src=x&gt;`|@octocat" in page
    [explained] = [one for one in json.loads(render(report, "json"))["rows"] if one["metric"] == "latency"]
    assert explained["explanation"]["profile"]["cause"]["layer"] == name
