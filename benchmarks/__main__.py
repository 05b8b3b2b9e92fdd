"""python -m benchmarks [--quick]: each benchmark in turn, as Markdown. README.md holds the figures."""

import subprocess
import sys
import tempfile

import click

# Each module, and whether it has a quick form.
_BENCHMARKS = {
    "verdicts.pretrained": True,
    "verdicts": True,
    "verdicts.simulation": False,
    "causes": True,
    "generation": False,
    "overheads": False,
    "scaling": False,
    "mutations": True,
    "report_size": False,
    "bisection": True,
    "change_points": True,
    "history_scale": True,
}


@click.command()
@click.option("--quick", is_flag=True, help="Fewer trials, and only the simplest peer.")
def main(quick: bool) -> None:
    failed = []
    with tempfile.TemporaryDirectory() as home:
        for name, has_quick_form in _BENCHMARKS.items():
            print(f"\n## {name}\n", flush=True)
            options = ["--quick"] * (quick and has_quick_form)
            # The full experiment takes hours, so it keeps its steps in build/ and resumes.
            options += ["--home", home] * (quick and name.startswith(("verdicts", "causes")) and has_quick_form)
            if subprocess.run([sys.executable, "-m", f"benchmarks.{name}", *options], check=False).returncode:
                failed.append(name)
    if failed:
        raise click.ClickException(f"These failed or missed a bar: {', '.join(failed)}.")


main()
