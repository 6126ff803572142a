"""One run of the arithmetic engine, kept to its deadline and shared among threads."""

import time
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import partial
from numbers import Real
from typing import Any, Literal, Self

import numpy as np

from evorules._common.arrays import Bools, Floats, Floats32, Ints, Ints32, Records, Words
from evorules._common.errors import InputError
from evorules._formulas.kernels import evolution
from evorules._formulas.kernels.evolution import RECORD, Run
from evorules._formulas.kernels.fitness import (
    PEAK,
    WORST,
    Problem,
    add_stripes,
    compute_fitness,
    tally_stripe,
)
from evorules._formulas.kernels.forest import (
    ABSENT,
    CONSTANT,
    CONSTANT_STEPS,
    IF,
    MULTIPLY,
    TERMINAL,
    Indices,
    add_function,
    copy_nodes,
    leaf_of,
    new_forest,
)
from evorules._formulas.kernels.lanes import LANES
from evorules._formulas.kernels.program import WIDEST_BLOCK, compute_tree, new_program, new_slots
from evorules._formulas.kernels.variation import Breeding, initialise, new_nursery
from evorules._learning.threads import map_on_threads
from evorules._model.expressions import Arithmetic, Constant, Expression, IfNegative

FitnessFunction = Callable[[Bools, Floats, Floats], float]

# Taller data is tallied in stripes of up to this many rows, whatever the number of threads.
_STRIPE = 4096

# Trees times rows between two returns to Python: a few hundredths of a second.
_WORK_AT_ONCE = 1 << 21

_LIGHTEST = 1e-30
_LEAST_SPREAD = 1e-9

_OPERATORS: tuple[Literal["+", "-", "*", "/"], ...] = ("+", "-", "*", "/")


@dataclass(frozen=True, eq=False)
class RunResult:
    """A run's last trees with their fitness, and a record of each generation."""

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


@dataclass(frozen=True, eq=False)
class Grafts:
    """Subtrees for a first population: `roots` among the `nodes` of an earlier result."""

    nodes: Records
    roots: Indices

    @classmethod
    def of_products(cls, pairs: Ints, costs: Ints32, copies: int) -> Self:
        """Several copies of the product of each pair of terminals."""
        forest = new_forest(len(pairs), costs)
        for tree, pair in enumerate(pairs):
            left, right = map(leaf_of, pair)
            forest.roots[tree] = add_function(forest, MULTIPLY, left, right, np.uint32(ABSENT))
        return cls(forest.nodes[: forest.n_nodes[0]], np.tile(forest.roots, copies))


@dataclass(frozen=True, eq=False)
class Search:
    """The settings of a run. A `fitness_function` replaces the problem's own measure."""

    breeding: Breeding
    population_size: int
    generations: int
    first_depths: tuple[int, int]
    jobs: int = 1
    fitness_function: FitnessFunction | None = None

    def run(
        self, problem: Problem, generator: Words, deadline: float, grafts: Grafts | None = None
    ) -> RunResult:
        """Evolve until the last generation, or the last that is likely to end by `deadline`."""
        run = self._initialise(problem, generator, grafts)
        started, records = time.monotonic(), run.records
        for n_done in self._advance(run):
            records = run.records[:n_done]
            now = time.monotonic()
            if now + (now - started) >= deadline:
                break
            started = now
        living = run.forest.nodes[: run.forest.n_nodes[0]]
        nodes = copy_nodes(living, np.empty_like(living))
        return RunResult(nodes, run.forest.roots, run.fitness, records)

    def _initialise(self, problem: Problem, generator: Words, grafts: Grafts | None) -> Run:
        n_trees = self.population_size
        forest = new_forest(n_trees, self.breeding.costs, grafts.nodes if grafts else None)
        nursery = new_nursery(generator, n_trees)
        roots = grafts.roots[:n_trees] if grafts else np.empty(0, np.uint32)
        initialise(forest, self.breeding, nursery, *self.first_depths, roots)
        return Run(
            forest,
            self.breeding,
            nursery,
            new_program(forest),
            problem,
            tallies=np.empty((n_trees, 2, PEAK + 1)),
            fitness=np.empty(n_trees),
            records=np.empty((self.generations + 1, len(RECORD))),
        )

    def _advance(self, run: Run) -> Iterator[int]:
        """Evolve a little at a time, and yield the number of generations evaluated so far."""
        n_rows, n_generations = len(run.problem.weights), len(run.records)
        if self.fitness_function is None and n_rows <= _STRIPE:
            slots = new_slots(run.forest)
            at_once = max(_WORK_AT_ONCE // (self.population_size * max(n_rows, 256)), 1)
            for first in range(0, n_generations, at_once):
                stop = min(first + at_once, n_generations)
                evolution.evolve(run, first, stop, slots)
                yield stop
            return
        evaluate = (
            _StripedEvaluation(run, self.jobs)
            if self.fitness_function is None
            else partial(_evaluate_in_python, run, self.fitness_function)
        )
        for generation in range(n_generations):
            evolution.begin_generation(run, generation)
            evaluate()
            evolution.record_generation(run, generation)
            yield generation + 1


def new_problem(
    values: Floats32,
    is_minority: Bools,
    weights: Floats,
    measure: int,
    size_penalty: float = 0.0,
    baseline: Floats | None = None,
) -> Problem:
    """The problem of telling the minority from the rest by `values`, which is (terminals, rows)."""
    order = np.argsort(is_minority, kind="stable")
    columns = values.take(np.pad(order, (0, LANES), "edge"), axis=1)
    weights = np.maximum(weights / weights.max(), _LIGHTEST).astype(np.float32).astype(np.float64)
    baseline = _standardised(np.zeros(len(order)) if baseline is None else baseline, weights)
    return Problem(
        columns,
        weights[order].astype(np.float32),
        n_majority=int(np.count_nonzero(~is_minority)),
        majority_weight=float(weights[~is_minority].sum()),
        minority_weight=float(weights[is_minority].sum()),
        measure=measure,
        size_penalty=float(size_penalty),
        baseline=baseline[order].astype(np.float32),
        baseline_fit=float(
            weights @ (baseline * _standardised(is_minority, weights)) / weights.sum()
        ),
    )


def _standardised(values: Floats | Bools, weights: Floats) -> Floats:
    centred = values - np.average(values, weights=weights)
    spread = np.sqrt(np.average(centred**2, weights=weights))
    return centred / spread if spread > _LEAST_SPREAD else np.zeros(len(values))


def share_of_time(deadline: float, n_runs_left: int) -> float:
    """The deadline of the next of several runs that must all end by `deadline`."""
    now = time.monotonic()
    return now + (deadline - now) / n_runs_left


def _stripes(rows: range) -> Iterator[range]:
    """They get shorter towards the end, so that no thread waits long for another."""
    while rows:
        length = min(max(len(rows) // 3 // WIDEST_BLOCK, 1) * WIDEST_BLOCK, _STRIPE)
        yield rows[:length]
        rows = rows[length:]


class _StripedEvaluation:
    """Tallies the majority's rows and then the minority's, a stripe at a time on each thread."""

    def __init__(self, run: Run, jobs: int) -> None:
        n_majority, n_rows = run.problem.n_majority, len(run.problem.weights)
        self._run, self._jobs = run, jobs
        self._sides = [list(_stripes(range(n_majority))), list(_stripes(range(n_majority, n_rows)))]
        self._tallies = np.empty((max(map(len, self._sides)), *run.tallies.shape))
        self._slots = [new_slots(run.forest) for _ in range(min(jobs, len(self._tallies)))]

    def __call__(self) -> None:
        run = self._run
        for stripes in self._sides:
            map_on_threads(self._tally, enumerate(stripes), self._jobs)
            add_stripes(self._tallies[: len(stripes)], run.tallies)
        compute_fitness(run.forest, run.program, run.problem, run.tallies, run.fitness)

    def _tally(self, stripe: tuple[int, range]) -> None:
        run, (number, rows), slots = self._run, stripe, self._slots.pop()
        tallies = self._tallies[number]
        tally_stripe(run.program, run.problem, rows.start, rows.stop, slots, run.tallies, tallies)
        self._slots.append(slots)


def _evaluate_in_python(run: Run, fitness_function: FitnessFunction) -> None:
    weights = run.problem.weights.astype(np.float64)
    is_minority = np.arange(len(weights)) >= run.problem.n_majority
    outputs, slots = np.empty(len(weights), np.float32), new_slots(run.forest)
    for tree in range(len(run.fitness)):
        compute_tree(run.forest, tree, run.program, run.problem.columns, slots, outputs)
        run.fitness[tree] = WORST
        if np.isfinite(outputs).all() and outputs.min() < outputs.max():
            fitness = fitness_function(is_minority, outputs.astype(np.float64), weights)
            if not isinstance(fitness, Real):
                raise InputError(f"fitness must return a number, not {type(fitness).__name__}")
            run.fitness[tree] = fitness
    run.fitness[np.isnan(run.fitness)] = WORST
