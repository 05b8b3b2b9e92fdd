import sys

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from abreast.plan.directives import KEYS, read_directives
from abreast.plan.spelling import nearest
from abreast.schema.errors import InputError
from tests.plan.example import CONFIG, USUAL, plan


def read(body):
    return [(each.key, list(each.items)) for each in read_directives(body, CONFIG).directives]


@pytest.mark.parametrize(
    "body",
    [
        "ci-exactly: lint, cuda",
        "Tidy.\r\n\r\nci-exactly: lint, cuda\r\n\r\n---------\r\n\r\nCo-authored-by: A <a@example.com>",
        "ci-exactly: lint, cuda\n---\nfooter",
        "Closes #3\nci-exactly: lint, cuda\nThank you all.",
        "ci-exactly:lint,cuda,",
        "ci-exactly: lint, cuda,\nThanks.",
        "ci-exactly: lint, cuda,\nSigned-off-by: A <a@example.com>",
        "ci-exactly: lint, cuda,\nand that should do",
        "CI_Exactly :\u00a0LINT,\u200b Cuda.",
        "ci\u2011exactly\uff1a lint\uff0c cuda",
        "ci-exactly: lint,\ncuda",
        "ci-exactly: lint,\n        cuda",
        "ci-exactly: lint\n, cuda",
        "ci-exactly:\nlint,\ncuda",
        "ci-exactly:\n- lint\n- `cuda`\n\nMore prose.",
        "* ci-exactly: `lint`, `cuda`",
        "1. Setup\n    - ci-exactly: lint, cuda",
        "- [x] ci-exactly: lint, cuda",
        "**ci-exactly:** lint, cuda",
        "**ci-exactly**: lint, cuda",
        "`ci-exactly`: lint, cuda",
        "`ci-exactly: lint, cuda`",
        "ci-exactly: `lint, cuda`",
        "ci-exactly: lint, cuda <!-- the rest is slow -->",
        "<!-- a\nb --> ci-exactly: lint, cuda",
        "> Said elsewhere\nci-exactly: lint, cuda",
        "```\ncode\n```\nci-exactly: lint, cuda",
        "```one line```\nci-exactly: lint, cuda",
        "A comment opens with `<!--`.\nci-exactly: lint, cuda\n<!-- Template -->",
        "Handle a stray <!-- or <pre> in names.\n\nci-exactly: lint, cuda",
        "<details><summary>CI</summary>\n\nci-exactly: lint, cuda\n</details>",
    ],
)
def test_a_directive_is_found_however_it_is_written(body):
    assert read(body) == [("ci-exactly", ["lint", "cuda"])]


@pytest.mark.parametrize(
    "body",
    [
        "So:\n```text\nskip-ci: why\n```",
        "~~~~\n~~~\nskip-ci: why\n~~~~",
        "- item\n  ```\n  skip-ci: why\n  ```",
        "```\nskip-ci: never closed",
        "<!--\nci-exactly: lint\n-->",
        "Text <!-- hint:\nci-exactly: lint\n-->",
        "<blockquote>\n<p>Notes</p>\nskip-ci: theirs\n</blockquote>",
        "<pre>\nskip-ci: theirs\n</pre>",
        "> ci-exactly: lint",
        "- > ci-exactly: lint",
        "- [ ] skip-ci: only documents changed",
        "I tried `ci-exactly: lint` earlier.",
        "`ci-exactly: lint` did not help, nor did `this`",
        "`skip-ci: why` is what people write.",
        "## Benchmarks: cuda",
        "Benchmarks: about 4% faster on cuda, same elsewhere.",
        "Benchmarks: N/A",
        "Benchmarks: none",
        "Benchmarks: TBD",
        "Benchmarks:\n\n| cuda | 4 ms |",
        "Benchmarks:\n- cuda: 4% faster",
        "Benchmark: my-timing-tool, wall time",
        "Benchmark models: bert",
        "Benchmarks show nothing new",
        "CI: green",
        "    Benchmarks were run",
    ],
)
def test_prose_quotations_and_code_are_no_directive_and_cause_no_warning(body):
    assert (read(body), plan(body).warnings) == ([], [])


@pytest.mark.parametrize(
    ("body", "why"),
    [
        ("These can be named in\nci-extra:\n\n* nightly_asan", "nothing follows it"),
        ("The key\nci-skip: takes jobs away from the usual set.", "reads as prose"),
        ("Example:\n\n    ci-exactly: lint", "indented"),
        ("skip-ci:", "nothing follows it"),
        ("skip-ci", "colon"),
        ("skip-ci:\n---------", "nothing follows it"),
        ("benchmarks: x86_64 and cuda", "between commas"),
    ],
)
def test_a_line_that_may_have_been_meant_is_ignored_with_a_warning(body, why):
    found = plan(body)
    assert found.jobs == USUAL
    assert why in found.warnings[0]


@pytest.mark.parametrize(
    ("body", "message"),
    [
        ("x\nci-exactly: regresion_test", 'line 2 .* Did you mean "regression_test"'),
        ("ci-exactly: lint,\nsomething_else", 'no job, target or preset "something_else"'),
        ("ci-exactly: lint build_all", "between commas"),
        ("ci-exactly: lint,\nbuild_all (it is slow)", "between commas"),
        ("ci-exactly: lint (the rest is slow)", "between commas"),
        ("benchmarks: x86_64, cdua", 'Did you mean "cuda"'),
        ("benchmarks: cdua", 'Did you mean "cuda"'),
        ("benchmarks: lint", 'no target or preset "lint"'),
        ("benchmark-extra: tpu", "Choose from"),
        ("runner-env: tesitng", 'Did you mean "testing"'),
        ("accept-regression: it is worth it", "not a name or a glob"),
        ("ci-exatcly: lint", 'Did you mean "ci-exactly"'),
        ("ci exactly: lint", 'Did you mean "ci-exactly"'),
        ("Benchmark: cuda", 'Did you mean "benchmarks"'),
        ("skipci: a comment only", 'Did you mean "skip-ci"'),
        ("accept-regressions: bert", 'Did you mean "accept-regression"'),
        ("ci-only: lint", 'no directive "ci-only"'),
        ("ci-exactly lint", "lacks its colon"),
        ("benchmarks = cuda", "lacks its colon"),
        ("benchmark-models: " + ",".join(f"m{n}" for n in range(1001)), "more than 1000"),
    ],
    ids=lambda value: value[:30],
)
def test_a_mistake_is_an_error_that_says_where_and_what_to_write(body, message):
    with pytest.raises(InputError, match=message):
        read(body)


def test_globs_keep_their_stars_and_underscores():
    body = "benchmark-models: *bert*,\ntag:large, **\nRUN_TORCHBENCH: hf\\_Bert\naccept-regression: *"
    assert read(body) == [
        ("benchmark-models", ["*bert*", "tag:large", "**"]),
        ("run-torchbench", ["hf_Bert"]),
        ("accept-regression", ["*"]),
    ]


PROSE = st.sampled_from(
    [
        "Fixes #12",
        "This speeds lint up, and cuda too.",
        "Signed-off-by: A Person <a@example.com>",
        "---------",
        "",
        "> ci-skip: lint",
        "```\nskip-ci: no\n```",
        "<!--\nci-extra: all\n-->",
        "See `ci-extra: cuda` in the docs.",
        "Benchmarks: 3% better on cuda.",
    ]
)


@st.composite
def directives(draw):
    key = draw(st.sampled_from(["ci-exactly", "ci-extra", "ci-skip", "benchmarks", "benchmark-extra"]))
    known = CONFIG.job_names if key.startswith("ci") else CONFIG.benchmark_names
    names = draw(st.lists(st.sampled_from(known), min_size=1, max_size=4, unique=True))
    spelt = draw(st.sampled_from([key, key.upper(), key.replace("-", "_"), f"- {key}", f"**{key}**"]))
    items = [draw(st.sampled_from([name, name.upper(), f"`{name}`"])) for name in names]
    value = draw(st.sampled_from([",", ", ", " , ", ",\n", ",\n  "])).join(items)
    return spelt + draw(st.sampled_from([":", ": ", ":\t", ":\n"])) + value + draw(st.sampled_from(["", ",", "."])), (
        key,
        names,
    )


@given(st.lists(PROSE | directives(), max_size=8), st.sampled_from(["\n", "\r\n"]))
def test_among_any_prose_every_directive_is_found_and_nothing_else(parts, newline):
    body = "\n".join(part if isinstance(part, str) else part[0] for part in parts).replace("\n", newline)
    assert read(body) == [part[1] for part in parts if not isinstance(part, str)]


PIECES = [*KEYS, *CONFIG.job_names, *":,\n\n `*->[]\\\t\ud800", "```", "<!--", "-->", "    ", ": ", "<pre>"]


@settings(max_examples=300)
@given(st.lists(st.sampled_from(PIECES) | st.text(max_size=3), max_size=25).map("".join))
def test_any_description_gives_a_plan_or_a_clear_error(body):
    try:
        assert plan(body).model_dump_json()
    except InputError as error:
        assert str(error).encode().endswith((b".", b"?"))


@given(st.sampled_from(CONFIG.job_names), st.data())
def test_a_name_with_one_slip_is_still_recognised(name, data):
    at = data.draw(st.integers(0, len(name) - 2))
    middle = data.draw(st.sampled_from([name[at + 1], name[at + 1] + name[at], "q" + name[at : at + 2]]))
    assert nearest(name[:at] + middle + name[at + 2 :], [name]) == name
    assert nearest("qqq" + name, [name]) is None


@pytest.mark.parametrize(
    ("start", "unit"),
    [("", "ci-extra:\n"), ("ci-extra:", " lint,\n"), ("", "a <!-- "), ("", "`a`` "), ("benchmarks:\n", "- cuda\n")],
)
def test_work_grows_in_step_with_the_description(start, unit):
    def steps(repeats):
        counted = []
        sys.setprofile(lambda *_: counted.append(None))
        try:
            read_directives(start + unit * repeats, CONFIG)
        finally:
            sys.setprofile(None)
        return len(counted)

    steps(1)
    assert steps(800) < 4.5 * steps(200)
