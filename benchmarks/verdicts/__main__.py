"""python -m benchmarks.verdicts [--quick] [--steps N] [--record]"""

import json
from pathlib import Path

import click

from abreast import terminal
from benchmarks.verdicts import bars, simulation, tables
from benchmarks.verdicts.steps import steps
from benchmarks.verdicts.trials import Trial


@click.command()
@click.option("--quick", is_flag=True, help="A few trials of each kind.")
@click.option("--home", type=click.Path(path_type=Path), default="build/verdicts", help="Remove it to start anew.")
@click.option("--steps", "most", type=int, help="Take only this many more steps.")
@click.option("--record", is_flag=True, help="Replace the noise that the simulation draws from.")
def main(quick: bool, home: Path, most: int | None, record: bool) -> None:
    home = (home / ("quick" if quick else "full")).resolve()
    for step in [step for step in steps(quick) if not step.file(home).exists()][:most]:
        terminal.log(f"{step.tool} on {step.engine}, {step.condition}")
        step.take(home)
    done = [step for step in steps(quick) if step.file(home).exists()]
    records = [(step, [Trial(**one) for one in json.loads(step.file(home).read_text())]) for step in done]
    print(tables.render(records))
    if record:
        simulation.record(records)
    bars.finish(list(bars.missed_by(records)))


main()
