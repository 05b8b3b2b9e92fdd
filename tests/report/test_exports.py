import csv
import json
from xml.etree import ElementTree

import pytest

from abreast.compare.judge import judge
from abreast.report.render import render
from abreast.schema.records import parse
from abreast.schema.report import Report
from tests.compare.builders import benchmark, failed, leg, passed, plan, results, timed
from tests.report import scenes


def test_json_has_the_promised_keys_and_reads_back():
    report = scenes.failure()
    data = json.loads(render(report, "json"))

    promised = (
        "benchmark model case target variant metric unit base head change interval stage message accepted verdict"
    )
    assert data["format"] == 1
    assert all(row.keys() >= set(promised.split()) for row in data["rows"])
    assert parse(Report, data, "report") == report
    assert json.loads(render(judge([]), "json"))["rows"] == []


def test_csv_has_a_line_for_each_row_and_numbers_stay_numbers():
    file = results(timed("a", 10, 5, variant={"threads": "4"}))

    outputs, latency = csv.DictReader(render(judge([file]), "csv").splitlines())

    assert (outputs["verdict"], outputs["change"]) == ("passed", "")
    assert (latency["variant"], latency["verdict"]) == ("threads=4", "improved")
    assert float(latency["low"]) < float(latency["change"]) == pytest.approx(-0.5, abs=0.01)


def test_the_kernels_csv_has_a_line_for_each_operator():
    lines = list(csv.DictReader(render(judge([results(kernels=scenes.KERNELS)]), "kernels").splitlines()))

    assert [(line["operator"], line["status"]) for line in lines] == [
        ("aten.gelu.default", "failed"),
        ("aten.mm.default", "passed"),
        ("aten.relu.default", "passed"),
        ("aten.tanh.default", "untested"),
    ]


def test_junit_fails_just_where_the_gate_does():
    file = results(
        timed("slow", 1, 2),
        timed("accepted", 1, 2),
        timed("noisy", 1, 1, noise=0.2),
        benchmark("wrong", passed(), failed(log="the log")),
        benchmark("known", failed(), failed()),
    )

    root = ElementTree.fromstring(render(judge([file], plan(leg(), accepted=["accepted"])), "junit"))

    found = {case.get("classname").split("/")[0]: child.tag for case in root.iter("testcase") for child in case}
    assert found == {
        "abreast": "failure",
        "slow": "failure",
        "wrong": "failure",
        "noisy": "skipped",
        "known": "skipped",
    }
    assert (root.get("tests"), root.get("failures"), root.get("skipped")) == ("9", "3", "2")
    assert "the log" in [failure.text for failure in root.iter("failure")]


def test_junit_fails_when_a_job_sent_nothing():
    assert ElementTree.fromstring(render(judge([], plan(leg())), "junit")).get("failures") == "1"
