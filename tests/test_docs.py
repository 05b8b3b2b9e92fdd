"""The docs' examples load, their commands exist, and their links lead somewhere."""

import os
import re
import shlex
import subprocess
import sys
import tomllib
from pathlib import Path

import click
import pytest

from abreast import cli
from abreast.git import IDENTITY
from abreast.schema.records import parse
from abreast.schema.settings.config import Config
from abreast.schema.settings.model import Model

ROOT = Path(__file__).parents[1]
PAGES = {
    str(page.relative_to(ROOT)): page.read_text() for page in [ROOT / "README.md", *sorted(ROOT.glob("docs/*.md"))]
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
    assert [name for name in PAGES if name != "README.md" and f"({name})" not in PAGES["README.md"]] == []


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
