"""The docs' examples load, their commands exist, and their links lead somewhere."""

import json
import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest
import yaml

from abreast import cli
from abreast.commands import vendoring
from abreast.git import IDENTITY
from abreast.plan import commands
from abreast.plan.directives import read_directives
from abreast.schema.records import parse
from abreast.schema.settings.config import Config
from abreast.schema.settings.model import Model

ROOT = Path(__file__).parents[1]
PAGES = {
    str(page.relative_to(ROOT)): page.read_text()
    for pattern in ("*.md", "benchmarks/README.md", "docs/**/*.md")
    for page in sorted(ROOT.glob(pattern))
}


def blocks(language, before=""):
    pattern = rf"^{before}```{language}\n(.*?)^```"
    return [(name, text) for name, page in PAGES.items() for text in re.findall(pattern, page, re.M | re.S)]


def anchors(page):
    prose = re.sub(r"^```.*?^```", "", page, flags=re.M | re.S)
    return {re.sub(r"[^\w\- ]", "", title.lower()).replace(" ", "-") for title in re.findall(r"^#+ (.*)", prose, re.M)}


def test_every_example_of_a_file_loads():
    examples = blocks("toml")
    assert len(examples) > 10
    for name, text in examples:
        kind = {"# abreast.toml": Config, "# model.toml": Model}[text.splitlines()[0]]
        parse(kind, tomllib.loads(text), name)


def test_every_command_and_option_in_the_docs_exists():
    lines = [line for _, text in blocks("sh") for line in text.splitlines()]
    lines += [span for page in PAGES.values() for span in re.findall(r"`(abreast [a-z][^`]*)`", page)]
    calls = [shlex.split(line, comments=True)[1:] for line in lines if line.startswith("abreast ")]
    assert len(calls) > 30
    for words in calls:
        command, context = cli.abreast, click.Context(cli.abreast)
        for word in words:
            if word.startswith("--"):
                options = {name for option in command.get_params(context) for name in option.opts}
                assert word.partition("=")[0] in options, words
            elif isinstance(command, click.Group) and word != "…":
                command = command.get_command(context, word)
                assert command, words


@pytest.mark.parametrize("name", PAGES)
def test_links_lead_to_a_file_and_a_heading(name):
    for path, anchor in re.findall(r"\]\((?!https?:)([^)#]*)#?([^)]*)\)", PAGES[name]):
        target = (ROOT / name).parent / path if path else ROOT / name
        assert target.exists(), path
        assert not anchor or anchor in anchors(target.read_text()), f"{path}#{anchor}"


def test_the_readme_lists_every_page():
    assert {name for name in PAGES if f"({name})" not in PAGES["README.md"]} == {"README.md", "docs/index.md"}


def test_the_reference_and_the_schemas_are_current(tmp_path):
    subprocess.run([sys.executable, "-m", "scripts.reference", tmp_path], cwd=ROOT, check=True)
    made = {file.relative_to(tmp_path): file.read_text() for file in tmp_path.glob("*/*")}
    assert made == {name: (ROOT / "docs" / name).read_text() for name in made}, "Run `make reference`."


@pytest.mark.parametrize("kind", ["config", "model"])
def test_every_key_that_people_write_is_described(kind):
    schema = json.loads((ROOT / f"docs/schemas/{kind}.json").read_text())
    for table in (schema, *schema["$defs"].values()):
        assert [key for key, facts in table["properties"].items() if "description" not in facts] == []


def test_the_manual_builds_as_a_site_with_search(tmp_path):
    subprocess.run([sys.executable, "-m", "mkdocs", "build", "--quiet", "--site-dir", tmp_path], cwd=ROOT, check=True)
    index = json.loads((tmp_path / "search/search_index.json").read_text())
    assert {"concepts.html", "figures.html", "reference/model.html"} <= {page["location"] for page in index["docs"]}


def test_every_directive_and_comment_in_the_docs_is_understood():
    config = parse(
        Config, {"jobs": {"docs": {}}, "targets": {name: {"engine": "iree"} for name in ("mi300", "x86_64")}}, ""
    )
    [description] = [text for name, text in blocks("text") if name == "docs/directives.md"]
    assert len(read_directives(description, config).directives) == len(description.splitlines())
    for text in re.findall(r"^\| `(/abreast .*?)`", PAGES["docs/directives.md"], re.M):
        words = commands.words_of(commands.find(text))
        assert words.verb in ("bisect", "help") or commands.command_of(words, config, 1, "someone", "a" * 40)


def test_every_workflow_in_the_docs_calls_one_that_init_writes_with_inputs_that_it_has():
    calls = [job for _, text in blocks("yaml") for job in yaml.safe_load(text)["jobs"].values() if "uses" in job]
    reusable = {f"./.github/workflows/{vendoring.local_name(name)}": name for name in vendoring.REUSABLE}
    assert len(calls) > 2
    for call in calls:
        called = yaml.load(vendoring.workflow(reusable[call["uses"]], "a.whl"), yaml.BaseLoader)
        assert call.get("with", {}).keys() <= called["on"]["workflow_call"]["inputs"].keys()


@pytest.mark.slow
@pytest.mark.engines
def test_getting_started_works_as_written(repo):
    env = {**os.environ, **IDENTITY, "PATH": f"{Path(sys.executable).parent}:{os.environ['PATH']}"}

    def printed_by(script):
        return subprocess.check_output(["sh", "-ec", script], cwd=repo.root, env=env, text=True)

    adopt, change = (script for _, script in blocks("sh", before="<!-- tested -->\n"))
    assert "1 identical · outputs match on 1 of 1" in printed_by(adopt)

    with (repo.root / "benchmarks/dense-layer/model.toml").open("a") as file:
        file.write("budget = 0.01\n")  # The verdict is not the point, so a few samples are enough.
    repo.commit({})
    comment = printed_by(change)
    assert "target-cpu=generic" in comment
    assert "outputs match on 1 of 1" in comment
    assert "dense-layer" in (repo.root / "report.html").read_text()
