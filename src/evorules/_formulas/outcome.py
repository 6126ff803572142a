"""What a run leaves: its last trees as expressions, and a record of each generation."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass
from typing import Any, Literal, overload

import numpy as np

from evorules._common.arrays import Floats, Ints, Records
from evorules._formulas.kernels.evolution import RECORD
from evorules._formulas.kernels.forest import (
    ABSENT,
    CONSTANT,
    CONSTANT_STEPS,
    IF,
    TERMINAL,
    Indices,
)
from evorules._formulas.terminals import Terminals
from evorules._model.expressions import Arithmetic, Constant, Expression, IfNegative
from evorules._model.text import expression_text

_OPERATORS: tuple[Literal["+", "-", "*", "/"], ...] = ("+", "-", "*", "/")


@dataclass(frozen=True, eq=False)
class Outcome:
    nodes: Records
    roots: Indices
    fitness: Floats
    records: Floats

    def best_roots(self, count: int) -> Indices:
        """The fittest trees' roots, the smaller first among equals."""
        return self.roots[np.lexsort((self.nodes["size"][self.roots], -self.fitness))[:count]]

    def subtrees(self, roots: Indices) -> Ints:
        """Every node under `roots`, themselves included, once."""
        found = np.zeros(len(self.nodes), np.bool_)
        while len(roots):
            found[roots] = True
            children = self.nodes["children"][roots]
            roots = children[(children != ABSENT) & ~found[children]]
        return np.flatnonzero(found)

    def terminals(self, roots: Indices) -> Ints:
        """The terminals that some trees use."""
        nodes = self.nodes[self.subtrees(roots)]
        return np.unique(nodes["value"][nodes["symbol"] == TERMINAL]).astype(np.int64)

    def expression(self, root: int, leaf: Callable[[int], Expression]) -> Expression:
        """A tree, with `leaf(terminal)` for each terminal."""
        node = self.nodes[root]
        symbol, value, children = int(node["symbol"]), int(node["value"]), node["children"].tolist()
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
        self._runs: list[tuple[dict[str, Any], Outcome, Terminals]] = []

    def add(self, outcome: Outcome, terminals: Terminals, **about: Any) -> None:
        """Keep a run, with as many trees as the others. Its trees' dicts start with `about`."""
        self._runs.append((about, outcome, terminals.without_rows()))

    def __repr__(self) -> str:
        return f"<sequence of {len(self):,} trees, each a dict>"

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
        about, outcome, terminals = self._runs[run]
        root = outcome.roots[tree]
        return {
            **about,
            "formula": expression_text(outcome.expression(root, terminals.expression)),
            "fitness": float(outcome.fitness[tree]),
            "size": int(outcome.nodes["size"][root]),
        }
