"""The graph breaks and recompiles of torch.compile, each with its source line and its reason."""

import logging
import re
from pathlib import Path

import torch

# Dynamo's counters miss a branch on a tensor's value, and its list of reasons misses a function that it gives up on.
_LOGGER = "torch._dynamo.symbolic_convert"
_BREAK = re.compile(r"Graph break in user code at (.+?):(\d+)\n(.*)", re.DOTALL)
_FRAME = re.compile(r'File "(.+?)", line (\d+)')
_SUMMARY = re.compile(r"^(.+)\n\s+Explanation:", re.MULTILINE)
_LONGEST_REASON = 200
_MOST_COMPILES = 10_000


class DynamoLog(logging.Handler):
    """It records from when it is made."""

    def __init__(self) -> None:
        super().__init__()
        self._breaks: dict[tuple[tuple[tuple[str, str], ...], str], None] = {}  # Each is a stack and a reason.
        logger = torch._logging.getArtifactLogger(_LOGGER, "graph_breaks")
        logger.propagate = logger.isEnabledFor(logging.DEBUG)  # TORCH_LOGS may have asked for it.
        logger.setLevel(logging.DEBUG)
        logger.addHandler(self)
        torch._dynamo.utils.set_compilation_metrics_limit(_MOST_COMPILES)
        torch._dynamo.utils.clear_compilation_metrics()

    def emit(self, record: logging.LogRecord) -> None:
        torch._dynamo.utils.graph_break_dup_warning_checker.reset()  # Else a second caller's stack is left out.
        if found := _BREAK.match(record.getMessage()):
            summary = _SUMMARY.search(found[3])
            reason = (summary[1] if summary else found[3]).removeprefix("Graph Break Reason: ")
            stack = tuple(_FRAME.findall(found[3].rpartition("User code traceback:")[2])) or ((found[1], found[2]),)
            self._breaks[stack, _described(found[1], found[2], reason)] = None

    def breaks(self) -> list[str]:
        """One for each line with each of its callers, however often a call passes it.

        After a break in a function that it inlined, Dynamo compiles that function alone, and meets the break again.
        """
        again = {(stack[depth:], reason) for stack, reason in self._breaks for depth in range(1, len(stack))}
        return [reason for stack, reason in self._breaks if (stack, reason) not in again]

    def recompiles(self) -> list[str]:
        return [
            _described(done.co_filename, done.co_firstlineno, re.sub(r"^\d+/\d+: ", "", done.recompile_reason))
            for done in torch._dynamo.utils.get_compilation_metrics()
            if done.recompile_reason
        ]


def _described(file: str | None, line: object, reason: str) -> str:
    """With no path of the runner's."""
    name = (file or "").removeprefix(f"{Path.cwd()}/").rpartition("site-packages/")[2]
    if Path(name).is_absolute():
        name = Path(name).name
    first = reason.strip().partition("\n")[0].partition("  #")[0].strip()
    return f"{name}:{line}: {first[:_LONGEST_REASON]}"
