"""A side's Python: a fresh virtual environment from wheels and `setup`, or else the current one."""

import os
import sys
from collections.abc import Sequence
from contextlib import ExitStack, nullcontext
from dataclasses import dataclass
from pathlib import Path

from abreast import terminal
from abreast.schema.records import SideName
from abreast.sides.checkout import Checkout
from abreast.sides.logs import Log
from abreast.sides.processes import ServerSpec
from abreast.sides.servers import Servers
from abreast.sides.variables import without_secrets
from abreast.worker import Context
from abreast.worker.installation import RunProgram
from abreast.worker.requests import Fork, Perform

_LOG_BYTES = 4 << 20


class SetupError(Exception):
    """The side's environment could not be made."""


@dataclass(frozen=True)
class Environment:
    python: Path
    variables: dict[str, str]
    origin: str  # How it was made, for the results.


def current(checkout: Checkout, python_path: Sequence[str]) -> Environment:
    """abreast's own Python, importing from the checkout first."""
    variables = without_secrets(os.environ)
    roots = [str((checkout.path / root).resolve()) for root in python_path]
    variables["PYTHONPATH"] = os.pathsep.join(filter(None, [*roots, variables.get("PYTHONPATH")]))
    variables["PYTHONDONTWRITEBYTECODE"] = "1"
    return _using(Path(sys.executable), variables, "current Python")


def make(
    name: SideName,
    checkout: Checkout,
    setup: str | None,
    python_path: Sequence[str],
    home: Path,
    servers: Servers,
    stack: ExitStack,
) -> Environment:
    """What `setup` reads is unknown, so its product is never cached. Wheels are the way to build a base only once.

    Whatever `setup` leaves running ends when `stack` closes.
    """
    own = current(checkout, python_path)
    if setup is None and checkout.wheels is None:
        return own
    venv = home / "venv"
    origin = " and ".join(filter(None, ["wheels" if checkout.wheels else None, setup and f"setup: {setup}"]))
    made = _using(venv / "bin" / "python", {**own.variables, "VIRTUAL_ENV": str(venv)}, origin)
    steps = {"making the virtual environment": [sys.executable, "-P", "-m", "venv", str(venv)]}
    if checkout.wheels:
        wheels = sorted(map(str, checkout.wheels.rglob("*.whl")))
        if not wheels:
            raise SetupError(f"{checkout.wheels} holds no wheel. Upload the .whl files in that artifact.")
        steps["installing the wheels"] = [str(made.python), "-m", "pip", "install", *wheels]
    if setup:
        steps["setup"] = ["sh", "-ec", setup]
    variables = {**made.variables, "ABREAST_SIDE": name, "ABREAST_COMMIT": checkout.commit or ""}
    # pip must not take the checkout for an installed package, and should compile what it installs.
    del variables["PYTHONPATH"], variables["PYTHONDONTWRITEBYTECODE"]
    server = servers.get(ServerSpec(own.python, tuple(variables.items()), home))
    without_loans = checkout.loans.withdrawn() if checkout.loans else nullcontext()
    with without_loans, terminal.group(f"Setting up {name}"), terminal.activity(f"Setting up {name}"):
        for step, command in steps.items():
            worker = stack.enter_context(server.fork(Fork(checkout.path), None, Log(_LOG_BYTES)))
            status = worker.ask(Perform(RunProgram(tuple(command), variables), Context(home, home))).value
            whole, tail = worker.log.text(), worker.log.tail()
            if terminal.under_actions() or (status and whole != tail):  # The error repeats a short one.
                terminal.log(whole)
            if status:
                raise SetupError(f"{step} ended with status {status}:\n{tail}")
    return made


def _using(python: Path, variables: dict[str, str], origin: str) -> Environment:
    path = os.pathsep.join([str(python.parent), variables.get("PATH", os.defpath)])
    return Environment(python, {**variables, "PATH": path}, origin)
