"""What a run leaves: its last trees as expressions, and a record of each generation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, overload

import numpy as np

from evorules._common.arrays import Floats, Ints, Ints32
from evorules._kernels.arithmetic.evolution import RECORD
from evorules._kernels.arithmetic.forest import (
    ABSENT,
    CONSTANT,
    CONSTANT_STEPS,
    FIRST,
    IF,
    SIZE,
    SYMBOL,
    TERMINAL,
    THIRD,
    VALUE,
)
from evorules._models.expressions import Arithmetic, Constant, Expression, IfNegative
from evorules._models.text import expression_text

_OPERATORS: tuple[Literal["+", "-", "*", "/"], ...] = ("+", "-", "*", "/")


@dataclass(frozen=True, eq=False)
class Outcome:
    nodes: Ints32
    roots: Ints32
    fitness: Floats
    records: Floats

    def best_roots(self, count: int) -> Ints32:
        """The fittest trees' roots, the smaller first among equals."""
        return self.roots[np.lexsort((self.nodes[self.roots, SIZE], -self.fitness))[:count]]

    def subtrees(self, roots: Ints32) -> Ints:
        """Every node under `roots`, themselves included, once."""
        found = np.zeros(len(self.nodes), np.bool_)
        while len(roots):
            found[roots] = True
            roots = np.setdiff1d(self.nodes[roots, FIRST : THIRD + 1], ABSENT)
        return np.flatnonzero(found)

    def terminals(self, roots: Ints32 | None = None) -> Ints:
        """The terminals that some trees use, or that any does."""
        nodes = self.nodes if roots is None else self.nodes[self.subtrees(roots)]
        return np.unique(nodes[nodes[:, SYMBOL] == TERMINAL, VALUE]).astype(np.int64)

    def expression(self, root: int, leaf: Callable[[int], Expression]) -> Expression:
        """A tree, with `leaf(terminal)` for each terminal."""
        symbol, value, *children = self.nodes[root, : THIRD + 1].tolist()
        if symbol == TERMINAL:
            return leaf(value)
        if symbol == CONSTANT:
            return Constant(value / CONSTANT_STEPS)
        operands = [self.expression(child, leaf) for child in children if child != ABSENT]
        return IfNegative(*operands) if symbol == IF else Arithmetic(_OPERATORS[symbol], *operands)

    def history(self, **about: Any) -> list[dict[str, Any]]:
        """A dict for each generation, which starts with `about`."""
        rows = [dict(zip(RECORD, record, strict=True)) for record in self.records.tolist()]
        return [
            {**about, "generation": generation, **row}
            | {count: int(row[count]) for count in ("best_size", "nodes_computed")}
            for generation, row in enumerate(rows)
        ]


class Population(Sequence[dict[str, Any]]):
    """The last trees of several runs. Writing them all out would take longer than evolving them."""

    def __init__(self) -> None:
        self._runs: list[tuple[dict[str, Any], Outcome, dict[int, Expression]]] = []

    def add(self, outcome: Outcome, leaf: Callable[[int], Expression], **about: Any) -> None:
        """Keep a run, with as many trees as the others. Its trees' dicts start with `about`."""
        leaves = {terminal: leaf(terminal) for terminal in outcome.terminals().tolist()}
        self._runs.append((about, outcome, leaves))

    def __len__(self) -> int:
        return sum(len(outcome.roots) for _, outcome, _ in self._runs)

    @overload
    def __getitem__(self, index: int) -> dict[str, Any]: ...

    @overload
    def __getitem__(self, index: slice) -> list[dict[str, Any]]: ...

    def __getitem__(self, index: int | slice) -> dict[str, Any] | list[dict[str, Any]]:
        positions = range(len(self))[index]
        if isinstance(positions, range):
            return [self[position] for position in positions]
        run, tree = divmod(positions, len(self) // len(self._runs))
        about, outcome, leaves = self._runs[run]
        root = outcome.roots[tree]
        return {
            **about,
            "formula": expression_text(outcome.expression(root, leaves.__getitem__)),
            "fitness": float(outcome.fitness[tree]),
            "size": int(outcome.nodes[root, SIZE]),
        }
