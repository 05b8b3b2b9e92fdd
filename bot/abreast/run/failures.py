"""The files of a failed IREE benchmark, and the lines that repeat the failure with IREE's own tools."""

import os
import re
import shlex
import shutil
from pathlib import Path

from abreast.compare.failures import fails_as_expected
from abreast.run.attempt import Attempt, wire
from abreast.run.build import weight_files
from abreast.schema.files import write_atomic
from abreast.suite import values
from abreast.worker import tensors
from abreast.worker.engines.iree_options import compile_units, device_options, module_file, scalars
from abreast.worker.sources import MLIR_FILE

MAX_KEPT_BYTES = 512 << 20
"""A larger file stays where it is, and the line names it there."""

_STAGES = ("compile", "run", "check", "measure")


def keep_failures(head: Attempt, base: Attempt | None, out: Path) -> None:
    """Fill `<out's stem>-failures`, and give each unexpected failure its lines."""
    home = out.with_name(f"{out.stem}-failures") / re.sub(r"[^\w.=+-]", "_", head.benchmark.id)
    shutil.rmtree(home, ignore_errors=True)
    for attempt in filter(None, (head, base)):
        failure = attempt.failure
        if not failure or attempt.benchmark.engine != "iree" or attempt.stage not in _STAGES:
            continue
        if fails_as_expected(attempt.outcome()):
            continue
        kit = _Kit(attempt, home / attempt.side.name)
        lines = kit.compile_lines() + ([] if attempt.stage == "compile" else [kit.run_line(base)])
        variables = [
            f"export {shlex.quote(f'{name}={value}')}" for name, value in attempt.benchmark.options.env.items()
        ]
        write_atomic(kit.folder / "repeat.sh", "\n".join(["set -e", 'cd "$(dirname "$0")"', *variables, *lines, ""]))
        failure.commands = [f"cd {shlex.quote(str(kit.folder.relative_to(out.parent)))}", *variables, *lines]


class _Kit:
    def __init__(self, attempt: Attempt, folder: Path) -> None:
        self._attempt, self._options, self.folder = attempt, wire(attempt.fetched.options), folder
        self._kept: dict[Path, str] = {}
        program = attempt.products.get("program")
        self._units = compile_units(self._options, program.path / MLIR_FILE if program else None)
        folder.mkdir(parents=True)

    def compile_lines(self) -> list[str]:
        return [
            shlex.join(["iree-compile", self._keep(source), *map(self._with_its_file, flags), "-o", module_file(at)])
            for at, (source, flags) in enumerate(self._units)
        ]

    def run_line(self, base: Attempt | None) -> str:
        attempt, options = self._attempt, self._options
        words = device_options(attempt.benchmark.device, options["threads"], options["run-flags"]).as_flags()
        archives = weight_files(attempt)
        words += [f"--parameters={scope}{'=' * bool(scope)}{self._keep(file)}" for scope, file in archives.items()]
        words += [f"--module={module_file(at)}" for at in range(len(self._units))]
        if function := attempt.facts.get("function", "").partition(".")[2] or options["function"]:
            words.append(f"--function={function}")
        words += [f"--input={entry}" for entry in self._entries(tensors.load(attempt.products["inputs"].path), "input")]
        if "!util.list" not in attempt.facts.get("signature", ""):  # The tool cannot be told a list. It prints them.
            words += [f"--expected_output={entry}" for entry in self._entries(self._right_outputs(base), "output")]
        return shlex.join(["iree-run-module", *words])

    def _entries(self, given: list[tensors.Tensor], kind: str) -> list[object]:
        plain, stem = scalars(self._attempt.facts.get("signature", ""), kind), kind.replace("output", "expected")
        return [
            tensor.array().item() + 0 if at in plain else values.store(tensor, self.folder, f"{stem}-{at}")
            for at, tensor in enumerate(given)
        ]

    def _right_outputs(self, base: Attempt | None) -> list[tensors.Tensor]:
        attempt = self._attempt
        against = attempt.checked.against if attempt.checked and attempt.stage == "check" else None
        if against == "reference":
            return tensors.load(attempt.make("reference", ["inputs"]).folder.path / tensors.FILE)
        if against == "base" and base:
            return tensors.load(base.products["outputs"].path)
        return tensors.load(attempt.products["expected"].path) if against == "expected" else []

    def _with_its_file(self, flag: str) -> str:
        name, _, value = flag.partition("=")
        file = self._attempt.side.checkout.path / value
        return f"{name}={self._keep(file)}" if os.path.isfile(file) else flag  # noqa: PTH113 - This takes any text.

    def _keep(self, file: Path) -> str:
        if file.stat().st_size > MAX_KEPT_BYTES:
            return str(file)
        if file not in self._kept:
            self._kept[file] = f"{len(self._kept)}-{file.name}" if file.name in self._kept.values() else file.name
            shutil.copyfile(file, self.folder / self._kept[file])
        return self._kept[file]
