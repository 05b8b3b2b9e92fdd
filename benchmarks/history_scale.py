"""What history costs as it grows. Each figure is a whole process's. The page is opened in Chromium, from disk."""

import hashlib
import os
import shutil
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator
from pathlib import Path

import click
import numpy as np

from abreast.git import Repository
from abreast.history.store import file_of
from abreast.history.summary import stored_run
from abreast.schema.files import write_record
from abreast.schema.results import BenchmarkResult, Machine, Metric, Outcome, Results, SideFacts
from abreast.sides import machine
from benchmarks.verdicts.tables import table

# A benchmark that history has never seen makes the search go as far back as it ever does.
_FIND_BASE = """
import sys
from pathlib import Path
from abreast.git import Repository
from abreast.history.baseline import with_base_from_history
from abreast.schema.settings.config import Config
from abreast.schema.results import read_results
found = with_base_from_history(read_results(Path(sys.argv[1])), Repository(Path.cwd()), "HEAD", Config())
assert sum(len(one.base.metrics["latency"].samples) == 30 for one in found.benchmarks if one.base) == int(sys.argv[2])
"""


def results(commit: str, base: str, count: int) -> Results:
    outcome = Outcome(status="passed", metrics={"latency": Metric(unit="ms", samples=[7.0] * 8, kind="paired")})
    models = [f"model-{number:03}" for number in range(count)]
    return Results(
        tool="abreast",
        target="x86_64",
        machine=Machine(cpu="Example CPU", cores=8),
        head=SideFacts(commit=commit),
        base=SideFacts(commit=base),
        benchmarks=[
            BenchmarkResult(id=f"{model}/default/x86_64", model=model, target="x86_64", head=outcome, base=outcome)
            for model in models
        ],
    )


def stored_files(line: list[str], series: int) -> Iterator[tuple[str, str]]:
    """A paired run for each commit, with 1% noise and a 5% step in each series every 500 commits or so.

    They are filled into one real file, which is many times faster than making each.
    """
    head, base, random = "a" * 40, "b" * 40, np.random.default_rng(0)
    name, content = file_of(stored_run(results(head, base, series), head))
    template = content.decode().strip().replace('"value":7.0', '"value":%.6f').replace('"change":0.0', '"change":%.4g')
    template = template.replace('"error":0.0', '"error":0.003')
    levels = random.uniform(1, 100, series)
    for parent, commit in zip([base, *line], line, strict=False):
        steps = random.choice([-0.05, 0, 0.05], series, p=[0.001, 0.998, 0.001])
        levels *= 1 + steps
        figures = np.stack([levels * random.normal(1, 0.01, series), random.normal(steps, 0.003)], axis=1)
        text = (template % tuple(figures.ravel().tolist())).replace(head, commit).replace(base, parent)
        leaf = ".".join(
            [*name.rpartition("/")[2].split(".")[:2], hashlib.sha256(text.encode()).hexdigest()[:16], "json"]
        )
        yield f"runs/{commit[:2]}/{commit}/{leaf}", text + "\n"


def import_commits(remote: Repository, branch: str, changes: Iterator[str]) -> None:
    command = ["git", "-C", str(remote.root), "-c", "pack.compression=1", "fast-import", "--quiet"]
    with subprocess.Popen(command, stdin=subprocess.PIPE, text=True) as git:
        assert git.stdin
        for number, change in enumerate(changes):
            committer = f"abreast <abreast@example.com> {1_700_000_000 + 3600 * number} +0000"
            git.stdin.write(f"commit refs/heads/{branch}\ncommitter {committer}\ndata 8\nA change\n{change}")


def measured(folder: Path, *args: str | Path) -> tuple[float, float]:
    """Seconds, and the most memory in MB."""
    began = time.monotonic()
    process = subprocess.Popen([sys.executable, *args], cwd=folder, stdout=subprocess.DEVNULL, stderr=subprocess.PIPE)
    assert process.stderr
    complaints = process.stderr.read()
    _, status, usage = os.wait4(process.pid, 0)
    if status or complaints:
        raise RuntimeError(f"{args} failed: {complaints.decode()}")
    return time.monotonic() - began, usage.ru_maxrss / 1000


def prepare(home: Path, commits: int, series: int) -> None:
    """A remote with its data branch, a clone of it, a run to add and a pull request's run."""
    Repository(home).run("init", "--quiet", "--bare", "--initial-branch=main", "remote.git")
    remote, clone = Repository(home / "remote.git"), home / "clone"
    import_commits(remote, "main", iter([""] * commits))
    line = remote.ancestors("main")[::-1]
    files = (f"M 644 inline {name}\ndata {len(text)}\n{text}\n" for name, text in stored_files(line[:-1], series))
    import_commits(remote, "abreast-data", files)
    remote.run("clone", "--quiet", ".", str(clone))
    write_record(home / "run.json", results(line[-1], line[-2], series))
    write_record(home / "pull.json", results("f" * 40, line[-1], series + 1))


def seconds_to_open(site: Path) -> float:
    from playwright.sync_api import sync_playwright

    with sync_playwright() as playwright:
        page = playwright.chromium.launch(executable_path=shutil.which("chromium")).new_page()
        began = time.monotonic()
        page.goto((site / "index.html").as_uri())
        page.wait_for_selector("#series td")
        return time.monotonic() - began


def costs(home: Path, series: int) -> dict[str, float]:
    history, clone, site = ["-m", "abreast", "history"], home / "clone", home / "site"
    building, memory = measured(clone, *history, "dashboard", "--out", site)
    adding, _ = measured(clone, *history, "add", "--push", home / "run.json")
    rebuilding, _ = measured(clone, *history, "dashboard", "--out", site)
    finding, _ = measured(clone, "-c", _FIND_BASE, home / "pull.json", str(series))
    page = [path for path in site.iterdir() if path.is_file()] + [site / "data/overview.js"]
    return {
        "Adding a run (s), aim 2": adding,
        "Finding a base (s), aim 2": finding,
        "Building the site in a new clone (s), aim 60": building,
        "Its memory (MB), aim 1,000": memory,
        "Building it again after one commit (s), aim 3": rebuilding,
        "Opening the overview (s), aim 2": seconds_to_open(site),
        "The overview (MB), aim 1": sum(path.stat().st_size for path in page) / 1e6,
        "The data branch (MB)": sum(path.stat().st_size for path in (home / "remote.git").rglob("*.pack")) / 1e6,
    }


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="Leave out 20,000 commits of 500 series.")
def main(quick: bool) -> None:
    sizes = [(5000, 100)] if quick else [(5000, 100), (20_000, 500)]
    found = []
    for commits, series in sizes:
        with tempfile.TemporaryDirectory() as folder:
            prepare(Path(folder), commits, series)
            found.append(costs(Path(folder), series))
    print(f"On {machine.describe().hardware}. The aims are for the first size.\n")
    headings = [f"{commits:,} commits × {series} series" for commits, series in sizes]
    print(table(["", *headings], [[name, *(f"{own[name]:.2f}" for own in found)] for name in found[0]]))


if __name__ == "__main__":
    main()
