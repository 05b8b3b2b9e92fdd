"""The first wrong node of an exported graph, by cutting the graph and running what is left through the engine."""

import math
from collections.abc import Callable, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, partial
from itertools import takewhile
from pathlib import Path

from abreast import terminal
from abreast.api import Artifact, OnnxProgram, StageFailed
from abreast.api.graph import Graph
from abreast.explain import divergence
from abreast.run import driver, folders, stages
from abreast.run.checks import own
from abreast.run.explaining.budget import Deadline, OutOfTime
from abreast.run.trial import Call, Imported, Trial, WrongOutputs
from abreast.schema.explanations import Against, Divergence
from abreast.schema.results import Checked
from abreast.sources.onnx.cutting import OnnxGraph
from abreast.worker import Tensor, tensors
from abreast.worker.nodes import Node

_CUTS_AT_ONCE = 32
_DEEPEST_PIECE = 3
_VANISHED = 10

Values = Callable[[Sequence[str]], list[Tensor]]


@dataclass(frozen=True)
class _Side:
    trial: Trial
    inputs: Artifact
    deadline: Deadline

    @cached_property
    def graph(self) -> Graph | None:
        trial = self.deadline.bound(self.trial)
        assert trial.imported is not None
        builder, exported = trial.builder(trial.imported.program), trial.imported.exported
        if isinstance(exported, OnnxProgram):
            return OnnxGraph(exported.file, self.inputs, builder)
        return trial.benchmark.engine.graph(trial.benchmark, trial.imported.program, self.inputs, builder)

    def run(self, outputs: Sequence[str], taking: Sequence[Tensor] | None = None) -> Trial:
        """The cut model, through the stages of any other."""
        trial, graph = self.deadline.bound(self.trial), self.graph
        assert graph is not None
        inputs, program = self.inputs, graph.cut(outputs, None if taking is None else [one.name for one in taking])
        if taking is not None:
            inputs = stages.stored([replace(tensor, name="") for tensor in taking], trial.side.home)
        program = trial.benchmark.engine.convert(trial.benchmark, program, inputs, trial.builder(program))
        imported = Imported(program, inputs, None)
        cut = driver.advance(Trial(trial.benchmark, trial.side, "import", model=trial.model, imported=imported), "run")
        if not cut.ok:
            raise StageFailed(f"The cut model failed at {cut.stage}: {cut.end}")
        return cut

    def values(self, keys: Sequence[str]) -> list[Tensor]:
        outputs = self.run(keys).outputs
        assert outputs is not None
        return outputs.calls[0].results()

    def reference(self, keys: Sequence[str]) -> list[Tensor]:
        graph = self.graph
        file = graph.reference(keys) if graph else None
        return tensors.load(file.path) if file else []

    def values_it_has(self, keys: Sequence[str]) -> list[Tensor]:
        graph = self.graph
        known = {node.key for node in graph.nodes()} if graph else set()
        shared = [key for key in keys if key in known]
        return self.values(shared) if shared else []


def first_wrong(
    head: Trial, base: Trial | None, inputs: Artifact, deadline: Deadline, folder: Path
) -> Divergence | None:
    """The smallest failing piece goes into the folder."""
    side = _Side(head, inputs, deadline)
    graph = side.graph
    if graph is None:
        return None
    rights: list[tuple[Values, Against]] = [(side.reference, "the reference")]
    if base and _has_the_same_keys(head, base):
        rights.append((_Side(base, inputs, deadline).values_it_has, "base"))
    nodes = graph.nodes()
    for right, against in rights:
        search = _Search(nodes, side, right, may_be_undone=against == "base")
        if wrong := search.run():
            found = divergence.record(nodes, search.errors, wrong, against, is_exact=not search.suspects(wrong))
            return found.model_copy(update={"piece": _keep_piece(partial(search.piece, wrong), folder)})
    return None


def _has_the_same_keys(head: Trial, base: Trial) -> bool:
    """A node of hand-written MLIR goes by its line, which means nothing in another file."""
    assert head.imported is not None and head.model is not None
    if base.imported is None or base.model is None:
        return False
    is_named = head.benchmark.source.has_reference
    return is_named or head.model.definition == base.model.definition


class _Search:
    def __init__(self, nodes: Sequence[Node], side: _Side, right: Values, may_be_undone: bool) -> None:
        """In another version of a model, a value may differ and the next ones undo that."""
        self._nodes, self._side, self._right, self._may_be_undone = nodes, side, right, may_be_undone
        self._rounding = 0.0
        self._tried: set[str] = set()
        self.errors: dict[str, float] = {}

    def run(self) -> Node | None:
        """Many cuts at once take few compiles. A cut also ends a fusion, so a fault of fusion needs one at a time."""
        inner = [node for node in self._nodes if not node.is_input]
        outputs = [node for node in inner if node.is_output]
        width, wrong = _CUTS_AT_ONCE, self._look_at([*divergence.spread_out(inner, _CUTS_AT_ONCE), *outputs])
        if wrong is None and self.errors and outputs:
            width, self.errors, self._tried = 1, {}, set()
            wrong = self._look_at(outputs)
        while wrong and (suspects := self.suspects(wrong) or self._just_after(wrong)) and self._side.deadline.left > 0:
            errors, tried = dict(self.errors), set(self._tried)
            chosen = divergence.spread_out(suspects, width)
            found = self._look_at([*chosen, wrong] if width > 1 else chosen)
            if width > 1 and self.errors.get(wrong.key, math.inf) < errors[wrong.key] / _VANISHED:
                width, self.errors, self._tried, found = 1, errors, tried, wrong
            wrong = found
        return wrong

    def suspects(self, wrong: Node) -> list[Node]:
        return [node for node in divergence.suspects(self._nodes, self.errors, wrong) if node.key not in self._tried]

    def _just_after(self, wrong: Node) -> list[Node]:
        after = divergence.following(self._nodes, wrong)[:_CUTS_AT_ONCE] if self._may_be_undone else []
        return [node for node in after if node.key not in self._tried]

    def _look_at(self, nodes: Sequence[Node]) -> Node | None:
        """Gives the first wrong node so far."""
        keys = list(dict.fromkeys(node.key for node in nodes))
        self._tried.update(keys)
        if keys and (right := self._right(keys)):
            benchmark = self._side.trial.benchmark
            self._rounding = max(self._rounding, divergence.rounding_of(benchmark.engine.precision(benchmark), right))
            errors = self.errors | divergence.errors_of(self._side.values(keys), right)
            self.errors = divergence.lasting(self._nodes, errors, self._rounding)
        return divergence.first_wrong(self._nodes, self.errors, self._rounding)

    def piece(self, wrong: Node) -> tuple[Trial, int] | None:
        """The node alone on right inputs or, if that is right, with the nodes that feed it. Also how many those are."""
        earlier = {node.key: node for node in takewhile(lambda node: node != wrong, self._nodes)}
        rings = [[wrong]]
        for _ in range(_DEEPEST_PIECE):
            rings.append([earlier[key] for node in rings[-1] if not node.is_input for key in node.inputs])
        right = {one.name: one for one in self._right(list({node.key: None for ring in rings for node in ring}))}
        for depth in range(1, _DEEPEST_PIECE + 1):
            inside = {node.key: node for ring in rings[:depth] for node in ring if not node.is_input}
            needed = list(dict.fromkeys(key for node in inside.values() for key in node.inputs if key not in inside))
            if not right.keys() >= {wrong.key, *needed}:
                return None
            cut = self._side.run([wrong.key], [right[key] for key in needed])
            if failed := _failed(cut, right[wrong.key]):
                return failed, len(inside)
        return None


def _failed(cut: Trial, right: Tensor) -> Trial | None:
    """By the model's tolerance, less what that says of single outputs."""
    assert cut.outputs is not None
    options, first = cut.benchmark.options, cut.outputs.calls[0]
    tolerance = options.tolerance.model_copy(update={"outputs": {}, "top_k": None, "agreement": None})
    cut = replace(cut, benchmark=replace(cut.benchmark, options=options.model_copy(update={"tolerance": tolerance})))
    wanted = Call(first.inputs, stages.stored([right], cut.side.home).path, shows_writes=False)
    if problem := own.judged(cut, (first,), (wanted,), "the right value").problem:
        return replace(
            cut, stage="check", end=WrongOutputs(problem, Checked(against="reference"), wanted), right=wanted
        )
    return None


def _keep_piece(piece: Callable[[], tuple[Trial, int] | None], folder: Path) -> int | None:
    """Not every node can stand alone, and the node that was found holds without it."""
    try:
        found = piece()
    except (StageFailed, OutOfTime) as error:
        terminal.log(f"No failing piece was left: {error}")
        return None
    if found is None:
        return None
    folders.keep(found[0], folder)
    return found[1]
