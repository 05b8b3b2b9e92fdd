"""The values inside a model, as far as they can be looked at."""

from dataclasses import dataclass


@dataclass(frozen=True)
class Node:
    key: str
    """It names the same value on both sides, and is the name of its tensor."""
    layer: str
    operation: str
    inputs: tuple[str, ...] = ()
    """The keys of the nodes that it is computed from, where there is a graph."""
    within: tuple[tuple[str, ...], ...] = ()
    """With no graph: for each call of a module that it is part of, the keys of what that call gave."""
    is_input: bool = False
    is_output: bool = False
