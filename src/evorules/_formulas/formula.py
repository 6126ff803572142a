"""Our default for wide data: a few short formulas, each evolved to add to those before it."""

import math
from dataclasses import dataclass, replace

import numpy as np

from evorules._common.arrays import Floats, Ints, Words
from evorules._common.checks import check_integer
from evorules._formulas.augmentation import AugmentedData
from evorules._formulas.ensemble import Ensemble
from evorules._formulas.kernels.fitness import GAIN
from evorules._formulas.kernels.forest import ADD, IF, MULTIPLY, SUBTRACT
from evorules._formulas.kernels.variation import RANDOM_CONSTANT, Breeding
from evorules._formulas.one_vs_rest import balanced, build_model, positive_classes
from evorules._formulas.screening import informatively_missing
from evorules._formulas.search import Grafts, RunResult, Search, new_problem, share_of_time
from evorules._formulas.terminals import Terminals
from evorules._learning.batch import Fitted, Training
from evorules._learning.candidates import on_candidates
from evorules._learning.random import new_generator
from evorules._learning.weights import ClassWeight, check_class_weight, row_weights

# The quotient of two centred numbers has no bound and no meaning, so there is no division.
_FUNCTIONS = (ADD, ADD, SUBTRACT, SUBTRACT, MULTIPLY, IF)
_CONSTANT_SHARE = 0.1
_POPULATION_SIZE, _GENERATIONS = 200, 25
_MAX_SIZE = 15
_COPIES_OF_A_PAIR = 8

# What a node must explain: this many rows' worth of the variance left, and at least this share.
_PENALTY_IN_ROWS = 0.5
_LEAST_PENALTY = 0.002

# Once the classes are well apart, a share of what is left is next to nothing. So a new column must
# also save this many rows' worth of log loss.
_COLUMN_PENALTY = 0.2

# More rows would not change a model this small.
_MOST_ROWS, _MOST_ROWS_OF_A_CLASS = 8192, 256

# Rounds grow with the root of the columns that each class may have, and so does their length.
_SQUARED_ROUNDS_PER_COLUMN = 1.25


@dataclass(frozen=True, kw_only=True)
class Formulas:
    """Formulas that read at most `max_features_used` columns between them, and their vote."""

    max_features_used: int = 20
    class_weight: ClassWeight = "balanced"

    def __post_init__(self) -> None:
        check_integer("max_features_used", self.max_features_used, 1)
        check_class_weight(self.class_weight)

    @on_candidates
    def fit(self, training: Training) -> Fitted:
        random = np.random.default_rng(training.seed)
        training, weights = _sample(training, row_weights(training, self.class_weight), random)
        positives, terminals = positive_classes(training.labels), Terminals.of(training.table)
        if not positives or not len(terminals):
            totals = np.bincount(training.labels.codes, weights, len(training.labels.classes))
            start = np.log(np.maximum(totals / totals.max(), 1e-9)).round(2)
            return Fitted(build_model("formula", training, [], start))
        terminals = terminals.with_gap_tests(informatively_missing(training.table, training.labels))
        data = AugmentedData.of(terminals, training.labels, weights, random, training.jobs)
        ensemble = self._boost(data, training)
        return Fitted(build_model("formula", training, *ensemble.terms(training.labels)))

    def _boost(self, data: AugmentedData, training: Training) -> Ensemble:
        """The classes take turns to add a formula, each until it finds none worth its size."""
        ensemble, positives = Ensemble(data), list(data.shortlists)
        budget = min(self.max_features_used, max(len(data.terminals), 20))
        n_rounds = max(round(math.sqrt(_SQUARED_ROUNDS_PER_COLUMN * budget / len(positives))), 2)
        turns, finished = positives * n_rounds, set()
        for turn, code in enumerate(turns):
            is_first = turn < len(positives)
            if code in finished or (training.out_of_time() and not is_first):
                continue
            left = budget - len(ensemble.columns)
            # A product needs two new columns, so allow two if every class can have as many.
            share = max(math.ceil(left / (len(turns) - turn)), min(budget // len(positives), 2))
            deadline = share_of_time(training.deadline, max(len(positives) - turn, 1))
            generator = new_generator(training.seed, turn)
            result = _evolve(ensemble, code, min(share, left), generator, deadline, training.jobs)
            if is_first:
                ensemble.add(result, code, penalty=0.0)
            elif result.fitness.max() <= 0 or not ensemble.add(result, code, _COLUMN_PENALTY):
                finished.add(code)
        return ensemble


def _evolve(
    ensemble: Ensemble, code: int, new_columns: int, generator: Words, deadline: float, jobs: int
) -> RunResult:
    """Search for the formula that adds most to the ensemble's score for a class."""
    data = ensemble.data
    shortlist, in_class = data.shortlists[code], data.codes == code
    costs = (~np.isin(data.terminals.columns, ensemble.columns)).astype(np.int32)
    leaves = np.union1d(shortlist.terminals, np.flatnonzero(costs == 0))
    leaves = leaves[costs[leaves] <= new_columns]
    constants = np.full(int(_CONSTANT_SHARE * len(leaves)) + 1, RANDOM_CONSTANT)
    breeding = Breeding(
        functions=np.array(_FUNCTIONS, np.int32),
        leaves=np.append(leaves, constants).astype(np.int32),
        costs=costs,
        max_depth=_MAX_SIZE // 2,
        max_size=_MAX_SIZE,
        max_cost=int(new_columns),
        crossover_rate=0.5,
        mutation_rate=0.5,
        tournament_size=4,
        elitism=1,
    )
    weights = balanced(data.weights, in_class)
    penalty = max(_PENALTY_IN_ROWS / shortlist.n_rows, _LEAST_PENALTY)
    problem = new_problem(data.values, in_class, weights, GAIN, penalty, ensemble.log_odds(code))
    products = Grafts.of_products(shortlist.pairs, costs, _COPIES_OF_A_PAIR)
    search = Search(breeding, _POPULATION_SIZE, _GENERATIONS, first_depths=(1, 3), jobs=jobs)
    return search.run(problem, generator, deadline, products)


def _sample(
    training: Training, weights: Floats, random: np.random.Generator
) -> tuple[Training, Floats]:
    """The rows that have weight, with large classes thinned, and weights that make up for it."""
    codes = training.labels.codes
    by_class = [np.flatnonzero((codes == code) & (weights > 0)) for code in np.unique(codes)]
    most = max(_MOST_ROWS // len(by_class), _MOST_ROWS_OF_A_CLASS)
    weights, kept = weights.copy(), []
    for rows in by_class:
        chosen: Ints = random.choice(rows, most, replace=False) if len(rows) > most else rows
        if len(chosen) < len(rows):
            weights[chosen] *= weights[rows].sum() / weights[chosen].sum()
        kept.append(chosen)
    rows = np.sort(np.concatenate(kept))
    if len(rows) == len(codes):
        return training, weights
    return replace(training.take(rows), weights=None), weights[rows]
