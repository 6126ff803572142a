"""The methods of Pei, Xue, Shang and Zhang (2019): standard tree GP, and their own GP_New."""

import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any, overload

import numpy as np

from evorules._common.arrays import Ints
from evorules._common.checks import check_choice, check_integer, check_number
from evorules._common.errors import InputError
from evorules._formulas.kernels.fitness import ACCURACY, BALANCED_ACCURACY, CORR_MIN, WORST, Problem
from evorules._formulas.kernels.forest import ADD, DEEPEST, DIVIDE, IF, MULTIPLY, SUBTRACT, Indices
from evorules._formulas.kernels.variation import RANDOM_CONSTANT, Breeding
from evorules._formulas.one_vs_rest import balanced, positive_classes, short, user_weights
from evorules._formulas.search import (
    FitnessFunction,
    Grafts,
    RunResult,
    Search,
    new_problem,
    share_of_time,
)
from evorules._formulas.terminals import Terminals
from evorules._formulas.voting import Evaluated, Voter, best_tree, sign_vote, soft_vote, vote_model
from evorules._learning.batch import Fitted, Training
from evorules._learning.random import new_generator
from evorules._model.expressions import Constant
from evorules._model.text import expression_text

_FUNCTIONS = (ADD, SUBTRACT, MULTIPLY, DIVIDE, IF)
_FIRST_DEPTHS = (2, 6)

# Far above what depth 10 leads to. Deeper trees could grow too large to print or save.
_MAX_SIZE = 5000

_METHODS = {
    "accuracy": ("gp-acc", ACCURACY),
    "balanced": ("gp-ave", BALANCED_ACCURACY),
    "corr_min": ("gp-corr-min", CORR_MIN),
}

_NO_FITNESS = (
    "no tree of the last generation has a fitness: either the fitness function gives NaN, "
    "or every tree gives all rows the same output"
)

# A whole good tree would take over the next run and make its voter a twin. Parts this low do not.
_BLOCK_HEIGHT = 1


@dataclass(frozen=True, kw_only=True)
class PaperSettings:
    """Table 2 of Pei, Xue, Shang and Zhang (2019), with the baselines' values."""

    population_size: int = 1024
    generations: int = 50
    max_depth: int = 10
    crossover_rate: float = 0.8
    mutation_rate: float = 0.2
    tournament_size: int = 6
    elitism: int = 1

    def __post_init__(self) -> None:
        check_integer("population_size", self.population_size, 2, 100_000)
        check_integer("generations", self.generations, 0, 1_000_000)
        check_integer("max_depth", self.max_depth, 1, DEEPEST)
        check_number("crossover_rate", self.crossover_rate, 0, 1)
        check_number("mutation_rate", self.mutation_rate, 0, 1)
        check_integer("tournament_size", self.tournament_size, 1, 1000)
        check_integer("elitism", self.elitism, 0, self.population_size - 1)
        if round(self.crossover_rate + self.mutation_rate, 9) > 1:
            raise InputError(
                "an offspring comes from crossover or from mutation, so crossover_rate and "
                f"mutation_rate must add up to at most 1, not {self.crossover_rate} and "
                f"{self.mutation_rate}"
            )

    def search(
        self,
        terminals: Ints,
        n_terminals: int,
        jobs: int,
        fitness_function: FitnessFunction | None = None,
    ) -> Search:
        """A search over `terminals`, of `n_terminals`, and as one more a random constant."""
        breeding = Breeding(
            functions=np.array(_FUNCTIONS, np.int32),
            leaves=np.append(terminals, RANDOM_CONSTANT).astype(np.int32),
            costs=np.zeros(n_terminals, np.int32),
            max_depth=int(self.max_depth),
            max_size=_MAX_SIZE,
            max_cost=0,
            crossover_rate=float(self.crossover_rate),
            mutation_rate=float(self.mutation_rate),
            tournament_size=int(self.tournament_size),
            elitism=int(self.elitism),
        )
        sizes = int(self.population_size), int(self.generations)
        return Search(breeding, *sizes, _FIRST_DEPTHS, jobs, fitness_function)


@dataclass(frozen=True, kw_only=True)
class GP(PaperSettings):
    """One tree for the rarer of two classes, or one for each of more against the rest.

    `fitness` may be a function of `(is_minority, outputs, weights)`, three arrays over the training
    rows, that gives a greater number for a better tree.
    """

    fitness: str | FitnessFunction = "corr_min"

    def __post_init__(self) -> None:
        super().__post_init__()
        if not callable(self.fitness):
            check_choice("fitness", self.fitness, _METHODS)

    def fit(self, training: Training) -> Fitted:
        labels, weights = training.labels, user_weights(training)
        function = self.fitness if callable(self.fitness) else None
        method, measure = ("gp", CORR_MIN) if function else _METHODS[str(self.fitness)]
        terminals = Terminals.of(training.table.dense()).within_float32()
        values = terminals.values()
        search = self.search(np.arange(len(values)), len(values), training.jobs, function)
        positives = positive_classes(labels)
        voters, history, population = [], [], Population()
        for done, code in enumerate(positives):
            result = search.run(
                new_problem(values, labels.codes == code, weights, measure),
                new_generator(training.seed, code),
                share_of_time(training.deadline, len(positives) - done),
            )
            if function and result.fitness.max() == WORST:
                raise InputError(_NO_FITNESS)
            tree = best_tree(result, terminals)
            if measure == CORR_MIN:
                vote, points = soft_vote(tree, training, code), 1.0
            else:
                if (fitness := result.fitness.max()) == WORST:  # no tree tells rows apart
                    tree = Evaluated(Constant(-1.0), np.full(len(labels), -1.0))
                    fitness = np.average(labels.codes != code, weights=weights)
                # Where several classes' trees claim a row, the most accurate of them wins.
                weight = max(fitness, 0.5) if len(positives) > 1 else 1.0
                vote, points = sign_vote(tree), short(weight, 3)
            voters.append(Voter(vote, code, points))
            history += result.history(label=labels.classes[code])
            population.add(result, terminals, label=labels.classes[code])
        if measure != ACCURACY:
            weights = balanced(weights, labels.codes)
        return Fitted(vote_model(method, training, voters, weights), history, population)


@dataclass(frozen=True, kw_only=True)
class TreeReuse(PaperSettings):
    """GP_New: a chain of runs, each on its share of the features and what the one before found.

    The fittest `reuse_rate` of a run's last trees are its good trees. `reuse` says what they pass
    on: "trees" (their subtrees and their features), "features" or "nothing".
    """

    population_size: int = 256
    generations: int = 40
    feature_sets: int = 5
    reuse: str = "trees"
    reuse_rate: float = 0.05

    def __post_init__(self) -> None:
        super().__post_init__()
        check_integer("feature_sets", self.feature_sets, 1, 1000)
        check_choice("reuse", self.reuse, ("trees", "features", "nothing"))
        check_number("reuse_rate", self.reuse_rate, 0, 1)

    def fit(self, training: Training) -> Fitted:
        labels, weights = training.labels, user_weights(training)
        terminals = Terminals.of(training.table.dense()).within_float32()
        values = terminals.values()
        positives = positive_classes(labels)
        voters, history, population = [], [], Population()
        for done, code in enumerate(positives):
            problem = new_problem(values, labels.codes == code, weights, CORR_MIN)
            deadline = share_of_time(training.deadline, len(positives) - done)
            for run, result in enumerate(self._chain(problem, training, code, deadline), 1):
                vote = soft_vote(best_tree(result, terminals), training, code)
                voters.append(Voter(vote, code))
                history += result.history(label=labels.classes[code], run=run)
                population.add(result, terminals, label=labels.classes[code], run=run)
        weights = balanced(weights, labels.codes)
        return Fitted(vote_model("gp-new", training, voters, weights), history, population)

    def _chain(
        self, problem: Problem, training: Training, code: int, deadline: float
    ) -> Iterator[RunResult]:
        random = np.random.default_rng([training.seed, code])
        # With fewer features than sets, features repeat so that no set is empty.
        shuffled = random.permutation(len(problem.columns))
        shuffled = np.resize(shuffled, max(len(shuffled), self.feature_sets * bool(len(shuffled))))
        inherited, grafts = shuffled[:0], None
        for run, features in enumerate(np.array_split(shuffled, self.feature_sets)):
            terminals = np.union1d(features, inherited)
            result = self.search(terminals, len(problem.columns), training.jobs).run(
                problem,
                new_generator(training.seed, code, run),
                share_of_time(deadline, self.feature_sets - run),
                grafts,
            )
            yield result
            good = result.best_roots(math.ceil(self.reuse_rate * self.population_size))
            if self.reuse != "nothing":
                inherited = result.terminals(good)
            if self.reuse == "trees":
                grafts = _building_blocks(result, good, random)


def _building_blocks(result: RunResult, good: Indices, random: np.random.Generator) -> Grafts:
    """As many of the good trees' small subtrees as there are good trees."""
    subtrees = result.subtrees(good)
    heights = result.nodes["height"][subtrees]
    blocks = random.permutation(subtrees[(heights > 0) & (heights <= _BLOCK_HEIGHT)])
    return Grafts(result.nodes, blocks[: len(good)].astype(np.uint32))


class Population(Sequence[dict[str, Any]]):
    """The last trees of several runs. Writing them all out would take longer than evolving them."""

    def __init__(self) -> None:
        self._runs: list[tuple[dict[str, Any], RunResult, Terminals]] = []

    def add(self, result: RunResult, terminals: Terminals, **about: Any) -> None:
        """Keep a run, with as many trees as the others. Its trees' dicts start with `about`."""
        self._runs.append((about, result, terminals.without_rows()))

    def __repr__(self) -> str:
        return f"<sequence of {len(self):,} trees, each a dict>"

    def __len__(self) -> int:
        return sum(len(result.roots) for _, result, _ in self._runs)

    @overload
    def __getitem__(self, index: int) -> dict[str, Any]: ...

    @overload
    def __getitem__(self, index: slice) -> list[dict[str, Any]]: ...

    def __getitem__(self, index: int | slice) -> dict[str, Any] | list[dict[str, Any]]:
        positions = range(len(self))[index]
        if isinstance(positions, range):
            return [self[position] for position in positions]
        run, tree = divmod(positions, len(self) // len(self._runs))
        about, result, terminals = self._runs[run]
        root = result.roots[tree]
        return {
            **about,
            "formula": expression_text(result.expression(root, terminals.expression)),
            "fitness": float(result.fitness[tree]),
            "size": int(result.nodes["size"][root]),
        }
