"""The generation loop, and its halves for callers that work out fitness in their own way."""

from typing import NamedTuple

from evorules._common.arrays import Floats, Floats32
from evorules._formulas.kernels.fitness import WORST, Problem, clear, compute_fitness, tally_rows
from evorules._formulas.kernels.forest import Forest
from evorules._formulas.kernels.program import Program, drop_dead_nodes, translate
from evorules._formulas.kernels.variation import Breeding, Nursery, breed, fittest
from evorules._learning.jit import kernel

# What is recorded of a generation. The mean fitness leaves out constant and non-finite trees.
RECORD = ("best_fitness", "mean_fitness", "best_size", "mean_size", "nodes_computed")


class Run(NamedTuple):
    """Everything that a run reads and changes. `records` is (generations and 1 more, `RECORD`)."""

    forest: Forest
    breeding: Breeding
    nursery: Nursery
    program: Program
    problem: Problem
    tallies: Floats
    fitness: Floats
    records: Floats


@kernel
def evolve(run: Run, first: int, stop: int, slots: Floats32) -> None:
    """Make, evaluate and record the generations up to `stop`. Generation 0 is the initial one."""
    for generation in range(first, stop):
        begin_generation(run, generation)
        n_rows = len(run.problem.weights)
        tally_rows(run.program, run.problem, n_rows - n_rows, n_rows, slots, run.tallies)
        compute_fitness(run.forest, run.program, run.problem, run.tallies, run.fitness)
        record_generation(run, generation)


@kernel
def begin_generation(run: Run, generation: int) -> None:
    """Breed from the generation before, if there is one, and get ready to tally."""
    if generation > 0:
        breed(run.forest, run.breeding, run.nursery, run.fitness)
    translate(run.forest, run.forest.roots, run.program)
    drop_dead_nodes(run.forest, run.program)
    clear(run.tallies)


@kernel
def record_generation(run: Run, generation: int) -> None:
    forest, record = run.forest, run.records[generation]
    total_fitness, n_valid, total_size = 0.0, 0, 0
    for tree, root in enumerate(forest.roots):
        total_size += forest.nodes[root]["size"]
        if run.fitness[tree] > WORST:
            total_fitness += run.fitness[tree]
            n_valid += 1
    best = fittest(forest, forest.roots, run.fitness)
    record[0], record[1] = run.fitness[best], total_fitness / n_valid if n_valid else WORST
    record[2], record[3] = forest.nodes[forest.roots[best]]["size"], total_size / len(forest.roots)
    record[4] = forest.n_nodes[0] - forest.n_fixed
