"""What history costs at 500 series, and at ten times the commits. Each figure is a whole process's."""

import hashlib
import os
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

SERIES = 500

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


def stored_files(line: list[str]) -> Iterator[tuple[str, str]]:
    """A paired run for each commit, with 1% noise and a 5% step in each series every 500 commits or so.

    They are filled into one real file, which is many times faster than making each.
    """
    head, base, random = "a" * 40, "b" * 40, np.random.default_rng(0)
    name, content = file_of(stored_run(results(head, base, SERIES), head))
    template = content.decode().strip().replace('"value":7.0', '"value":%.6f').replace('"change":0.0', '"change":%.4g')
    template = template.replace('"error":0.0', '"error":0.003')
    levels = random.uniform(1, 100, SERIES)
    for parent, commit in zip([base, *line], line, strict=False):
        steps = random.choice([-0.05, 0, 0.05], SERIES, p=[0.001, 0.998, 0.001])
        levels *= 1 + steps
        figures = np.stack([levels * random.normal(1, 0.01, SERIES), random.normal(steps, 0.003)], axis=1)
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


def prepare(home: Path, commits: int) -> None:
    """A remote with its data branch, a clone of it, a run to add and a pull request's run."""
    Repository(home).run("init", "--quiet", "--bare", "--initial-branch=main", "remote.git")
    remote, clone = Repository(home / "remote.git"), home / "clone"
    import_commits(remote, "main", iter([""] * commits))
    line = remote.ancestors("main")[::-1]
    files = (f"M 644 inline {name}\ndata {len(text)}\n{text}\n" for name, text in stored_files(line[:-1]))
    import_commits(remote, "abreast-data", files)
    remote.run("clone", "--quiet", ".", str(clone))
    write_record(home / "run.json", results(line[-1], line[-2], SERIES))
    write_record(home / "pull.json", results("f" * 40, line[-1], SERIES + 1))


def costs(home: Path) -> dict[str, float]:
    history, clone = ["-m", "abreast", "history"], home / "clone"
    adding, _ = measured(clone, *history, "add", "--push", home / "run.json")
    finding, _ = measured(clone, "-c", _FIND_BASE, home / "pull.json", str(SERIES))
    building, memory = measured(clone, *history, "dashboard", "--out", home / "site")
    page = [path for path in (home / "site").iterdir() if path.is_file() and path.name != "plotly.min.js"]
    return {
        "Adding a run (s), bar 2": adding,
        "Finding a base (s), bar 2": finding,
        "Building the site (s), bar 60": building,
        "Building the site (MB), bar 1,000": memory,
        "The first page (MB), bar 1": sum(path.stat().st_size for path in [*page, home / "site/data/overview.js"])
        / 1e6,
        "The data branch (MB)": sum(path.stat().st_size for path in (home / "remote.git").rglob("*.pack")) / 1e6,
    }


@click.command(help=__doc__)
@click.option("--quick", is_flag=True, help="200 and 2,000 commits, not 2,000 and 20,000.")
def main(quick: bool) -> None:
    sizes, found = (200, 2000) if quick else (2000, 20_000), []
    for commits in sizes:
        with tempfile.TemporaryDirectory() as folder:
            prepare(Path(folder), commits)
            found.append(costs(Path(folder)))
    print(f"{SERIES} series on {machine.describe().hardware}. The bars are for 2,000 commits.\n")
    print(f"| | {sizes[0]:,} commits | {sizes[1]:,} commits | Ratio, bar 12 |\n|---|--:|--:|--:|")
    for name, few in found[0].items():
        print(f"| {name} | {few:.2f} | {found[1][name]:.2f} | {found[1][name] / few:.1f} |")


if __name__ == "__main__":
    main()
