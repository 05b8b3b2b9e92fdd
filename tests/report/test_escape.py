import csv
import json
import re
from xml.etree import ElementTree

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abreast.compare.judge import judge
from abreast.report import escape
from abreast.report.render import FORMATS, Links, render
from abreast.schema.errors import InputError
from abreast.schema.plan import Plan
from abreast.schema.results import KernelFinding, SideFacts
from tests.compare.builders import benchmark, failed, passed, results, timed
from tests.report.github import Page

NAMES = [
    *["a|b", "a\\|b", "`x`", "``", "<b>x</b>", "</details>", "@someone", "#12", "GH-12", "a\nb", "=1+1", "**x**"],
    *["[x](https://evil.test)", "www.evil.test", ":tada:", "$x$", "&amp;", "a\n::error::x", "##[error]x", "\x1b[2J"],
]
_PIECES = [*"\\`*_~[]()<>&|@#$:!-+=. a1\n", "www.", "http://", "[0]", "[1, 2]", "&lt;", "<b>", "1.", "__"]


def report_with(name):
    kernel = KernelFinding(name=name, operator=name, status="failed", message=name)
    wrong = benchmark(name, passed(), failed(message=name, log=name, commands=[name]), case="wrong")
    file = results(timed(name, 1, 2), wrong, notes=[name], kernels=[kernel], head=SideFacts(commit=name))
    asked = {"reductions": [name], "reduced_by": [name], "removed_targets": [name], "author": name}
    return judge([file], Plan(error=name, notes=[name], head=name, **asked))


@pytest.mark.parametrize("name", NAMES)
@pytest.mark.parametrize("format", ["comment", "full"])
def test_a_name_stays_text_in_markdown_and_pings_nobody(name, format):
    page, plain = (Page(render(report_with(it), format, Links(dashboard="https://d.test/"))) for it in (name, "x"))

    assert page.tags == plain.tags
    assert page.table("Regressed Latencies")[0][0] == escape.visible(name) + "/default/cpu"
    assert not re.search(r"@\w|#\d|GH-\d|:tada:|\$", page.prose)
    assert all(link.startswith("https://d.test/") for link in page.links)


@settings(max_examples=600)
@given(st.lists(st.sampled_from(_PIECES), max_size=8).map("".join) | st.text(max_size=12))
def test_any_text_comes_out_of_a_table_a_link_or_a_list_as_it_went_in(text):
    cell, shown = escape.markdown(text), escape.visible(text)

    table = Page(f"| h | i |\n|---|---|\n| {cell} | [{cell}](u) |\n")
    item = Page(f"- {escape.markdown(text, in_table=False)}\n")

    assert table.tables[""] == [[shown, shown]]
    assert table.links == ["u"]
    assert item.text.strip() == shown
    assert item.tags <= {"ul", "li", "code"}


@pytest.mark.parametrize("name", ["add__Tensor", "x86_64/threads=1", "off by 0.5 at [0, 17, 3]: 1.3, not 0.8"])
def test_ordinary_names_and_messages_are_left_alone(name):
    assert escape.markdown(name) == name


def test_no_format_holds_anything_that_a_log_or_a_terminal_would_obey():
    report = report_with("a\n::error::x ##[error]y \x1b[2J \u202e")

    for format in FORMATS:
        assert not re.search(r"^\s*::error|##\[|\x1b|\u202e", render(report, format), re.MULTILINE), format


@pytest.mark.parametrize("name", ["=1+1", "+1", "-1", "@SUM(A1)", "\t=1", '=HYPERLINK("a","b")'])
def test_a_spreadsheet_runs_no_name_as_a_formula(name):
    for format, column in (("csv", "model"), ("kernels", "kernel")):
        first = next(csv.DictReader(render(report_with(name), format).splitlines()))

        assert first[column] == "'" + name.strip()


def test_a_dashboard_that_is_not_on_the_web_is_refused():
    with pytest.raises(InputError, match="dashboard-url"):
        Links(dashboard="javascript:alert(1)")


def test_json_keeps_names_exactly_and_xml_stays_well_formed():
    name = "".join(NAMES) + "\0\ufffe"

    assert json.loads(render(report_with(name), "json"))["rows"][0]["model"] == name
    assert ElementTree.fromstring(render(report_with(name), "junit")).get("failures") == "4"


def test_a_full_stop_after_a_name_stays_outside_its_code_span():
    assert (
        escape.markdown("Install abreast[torch]. Ask @all, then wait.")
        == "Install `abreast[torch]`. Ask `@all`, then wait."
    )
