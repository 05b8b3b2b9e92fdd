"""python -m benchmarks.verdicts [--quick] [--tool NAME] [--steps N] [--record]"""

import json
from fnmatch import fnmatch
from pathlib import Path

import click

from abreast import terminal
from benchmarks.verdicts import bars, simulation, tables
from benchmarks.verdicts.steps import steps
from benchmarks.verdicts.trials import Trial


@click.command()
@click.option("--quick", is_flag=True, help="A few trials of each kind.")
@click.option("--home", type=click.Path(path_type=Path), default="build/verdicts", help="Remove it to start anew.")
@click.option("--tool", default="*", help="Take only the steps of the tools that this glob matches.")
@click.option("--steps", "most", type=int, help="Take only this many more steps.")
@click.option("--record", is_flag=True, help="Replace the noise that the simulation draws from.")
def main(quick: bool, home: Path, tool: str, most: int | None, record: bool) -> None:
    home = (home / ("quick" if quick else "full")).resolve()
    due = [step for step in steps(quick) if fnmatch(step.tool, tool) and not step.file(home).exists()]
    for step in due[:most]:
        terminal.log(f"{step.tool} on {step.engine}, {step.condition}")
        step.take(home)
    done = [step for step in steps(quick) if step.file(home).exists()]
    records = [(step, [Trial(**one) for one in json.loads(step.file(home).read_text())]) for step in done]
    print(tables.render(records))
    if record:
        simulation.record(records)
    bars.finish(list(bars.missed_by(records)))


main()
