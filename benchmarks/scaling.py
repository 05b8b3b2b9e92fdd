"""Whether the cache and a job's bookkeeping stay fast, on a small change and on a large repository."""

import json
import shutil
import statistics
import sys
import tempfile
import time
from pathlib import Path

from abreast import shipped
from benchmarks.overheads import Figure, compile_abreast, folder, seconds
from benchmarks.verdicts import bars, peers
from benchmarks.verdicts.tables import table

FILES = 100_000
_KEY_A_CHECKOUT = "import sys, pathlib; from abreast.cache import trees; trees.of_tree(pathlib.Path(sys.argv[1]))"


def warm_run(home: Path) -> Figure:
    base, head = (folder(home / side, "abreast:smoke") for side in ("base", "head"))
    run = ["run", "--target", "cpu", "--base", base, "--out", home / "out.json"]
    cold = seconds(*run, cwd=head)
    warm = statistics.median(seconds(*run, cwd=head) for _ in range(3))
    text = f"{cold:.1f} s, {warm:.2f} s: {cold / warm:.1f} times faster"
    return Figure("`abreast:smoke` on IREE, cold and then warm", text, cold >= 10 * warm)


def readme(home: Path) -> Figure:
    """The models lie in the checkout, so its PyTorch models are exported again."""
    base, head = (folder(home / side, "models") for side in ("base", "head"))
    for side in (base, head):
        shutil.copytree(shipped.folder("suites") / "smoke", side / "models")
        (side / "README.md").write_text(side.name)
    seconds("run", "--target", "cpu", "--mode", "validate", "--out", home / "out.json", cwd=base)
    modules = set((home / "cache").rglob("*.vmfb"))
    took = seconds("run", "--target", "cpu", "--base", base, "--out", home / "out.json", cwd=head)
    compiled = len(set((home / "cache").rglob("*.vmfb")) - modules)
    metrics = [result["head"]["metrics"] for result in json.loads((home / "out.json").read_text())["benchmarks"]]
    timed = sum(bool(own["latency"]["samples"]) for own in metrics)
    text = f"{compiled} compiled and {timed} timed of {len(metrics)} models, in {took:.1f} s"
    return Figure("A change to a README, on IREE", text, bool(modules) and compiled == timed == 0)


def large_checkout(home: Path) -> Figure:
    for number in range(FILES):
        file = home / "checkout" / str(number // 2000) / str(number // 40) / f"{number}.py"
        file.parent.mkdir(parents=True, exist_ok=True)
        file.write_text(f"{number}\n" * 400)

    def key() -> float:
        began = time.monotonic()
        peers.output(sys.executable, "-c", _KEY_A_CHECKOUT, home / "checkout", ABREAST_CACHE=str(home / "cache"))
        return time.monotonic() - began

    first, second = key(), key()
    file.write_text("edited")
    edited = key()
    text = f"{first:.1f} s at first, then {second:.1f} s, or {edited:.1f} s after an edit"
    return Figure(f"Keying a checkout of {FILES:,} files, whole process", text, max(second, edited) < 5)


def many_models(home: Path) -> Figure:
    took = []
    for count in (500, 5000):
        root = home / str(count)
        for number in range(count):
            (root / f"models/m{number}").mkdir(parents=True)
            (root / f"models/m{number}/model.toml").write_text('command = ["true"]\n')
        (root / "abreast.toml").write_text('suites = ["models"]\n[targets.cpu]\nengine = "command"\n')
        took.append(seconds("run", "--target", "cpu", "--mode", "validate", "--out", home / "out.json", cwd=root))
    text = f"{took[0]:.1f} s, {took[1]:.1f} s: {took[1] / took[0]:.1f} times as long"
    return Figure("Validating 500 and 5,000 models that do no work", text, took[1] <= 12 * took[0])


def main() -> None:
    compile_abreast()
    rows = []
    for measure in (warm_run, readme, large_checkout, many_models):
        if measure.__name__ in sys.argv[1:] or not sys.argv[1:]:
            with tempfile.TemporaryDirectory() as home:
                rows.append(measure(Path(home)))
    print(table(["What", "Measured"], [[row.what, row.text] for row in rows]))
    bars.finish([row.what for row in rows if not row.met])


if __name__ == "__main__":
    main()
