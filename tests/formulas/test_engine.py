"""The arithmetic engine against its slow twins."""

import math

import numpy as np
import pytest

from evorules._formulas.kernels import forest
from evorules._formulas.kernels.fitness import ACCURACY, BALANCED_ACCURACY, CORR_MIN, GAIN, WORST
from evorules._formulas.search import Grafts, new_problem
from tests.formulas import slow_twins as slow

TWINS = {
    ACCURACY: slow.accuracy,
    BALANCED_ACCURACY: slow.balanced_accuracy,
    CORR_MIN: slow.corr_min,
}


def random_rows(n_rows, seed=0):
    """Values with exact zeros to divide by and ties to break, their classes, and weights."""
    random = np.random.default_rng(seed)
    is_minority = random.permutation(np.arange(n_rows) % 3 == 0)
    values = random.standard_normal((6, n_rows)) + 0.7 * is_minority
    values[:2] = values[:2].round()
    return values.astype(np.float32), is_minority, random.integers(1, 5, n_rows) / 4


def trees_of(result):
    return [slow.spelled(result.nodes, root) for root in result.roots]


def fitness_of_a_column(majority, minority, measure):
    values = np.array([majority + minority], np.float32)
    is_minority = np.arange(values.size) >= len(majority)
    problem = new_problem(values, is_minority, np.ones(values.size), measure)
    only_the_column = {"leaves": np.zeros(1, np.int32), "max_depth": 0}
    return slow.evolve(problem, population_size=2, generations=0, limits=only_the_column).fitness[0]


@pytest.mark.parametrize(
    ("majority", "minority", "expected"),
    [
        # Means -1 and 2 about 0: 12 between the classes, of 16 in all. Both rows clear the peak, 0.
        ([-2, -1, -1, 0], [1, 3], math.sqrt(12 / 16) + 2 / 2),
        # Means 1 and 4 about 2: 12 of 26. The 2 does not clear the peak, 3.
        ([0, 0, 1, 3], [2, 6], math.sqrt(12 / 26) + 1 / 2),
        # Equal to the peak is not above it.
        ([0, 2], [2, 4], math.sqrt(4 / 8) + 1 / 2),
        # Both are above the peak, but only the 0 is at least 0.
        ([-4, -3], [-1, 0], math.sqrt(9 / 10) + 1 / 2),
        ([-4, -3], [-1, -0.0], math.sqrt(9 / 10) + 1 / 2),
        # The ratio has no sign, so a minority on the wrong side still earns it.
        ([1, 1], [-1, -1], 1),
        ([-1, -1], [1, 1], 2),
        ([-1, 1], [-1, 1], 0),
    ],
)
def test_corr_min_on_worked_examples(majority, minority, expected):
    assert fitness_of_a_column(majority, minority, CORR_MIN) == pytest.approx(expected)


def test_an_output_of_zero_or_more_means_the_minority():
    majority, minority = [-3, -2, -1, 0], [0, -0.0, -5]
    assert fitness_of_a_column(majority, minority, ACCURACY) == pytest.approx(5 / 7)
    assert fitness_of_a_column(majority, minority, BALANCED_ACCURACY) == pytest.approx(17 / 24)


@pytest.mark.parametrize("measure", [*TWINS, GAIN])
@pytest.mark.parametrize("odd_one", [0.1, np.inf, -np.inf, np.nan])
def test_constant_and_non_finite_outputs_are_the_worst(measure, odd_one):
    assert fitness_of_a_column([0.1, 0.1, 0.1], [0.1, odd_one], measure) == WORST


@pytest.mark.parametrize("n_rows", [5, 50, 64, 700, 13_000])
@pytest.mark.parametrize("measure", [*TWINS, GAIN])
def test_every_tree_gets_the_fitness_of_the_slow_twin(measure, n_rows):
    values, is_minority, weights = random_rows(n_rows)
    baseline = values[2] + values[3].astype(np.float64)
    if n_rows in (50, 13_000) and measure != GAIN:
        weights = np.ones(n_rows)
    problem = new_problem(values, is_minority, weights, measure, 0.001, baseline)
    n_checked = 0
    for generations in 0, 5:
        result = slow.evolve(problem, population_size=40, generations=generations)
        for tree, fitness in zip(trees_of(result), result.fitness, strict=True):
            outputs = slow.outputs(tree, values).astype(np.float64)
            if not np.isfinite(outputs).all() or outputs.min() == outputs.max():
                assert fitness == WORST
            elif outputs.std() > 1e-3 * abs(outputs.mean()):
                rows = is_minority, outputs, weights
                twin = slow.gain(*rows, baseline) if measure == GAIN else TWINS[measure](*rows)
                if measure != GAIN or abs(np.corrcoef(outputs, baseline)[0, 1]) < 0.999:
                    penalty = 0.001 * len(slow.subtrees(tree))
                    assert fitness == pytest.approx(twin - penalty, abs=1e-4)
                    n_checked += 1
    assert n_checked > 60


def test_a_feature_is_computed_only_where_it_is_a_whole_tree():
    values, is_minority, weights = random_rows(50)
    problem = new_problem(values, is_minority, weights, CORR_MIN, size_penalty=1.0)
    settings = {
        "population_size": 40,
        "max_depth": 1,
        "limits": {"leaves": np.arange(6, dtype="i4")},
    }
    result = slow.evolve(problem, generations=8, **settings)
    assert result.records[0, -1] == 40
    trees = trees_of(result)
    assert sum(slow.height(tree) == 0 for tree in trees) > 30
    for tree, fitness in zip(trees, result.fitness, strict=True):
        if slow.height(tree) == 0:
            twin = slow.corr_min(is_minority, slow.outputs(tree, values), weights)
            assert fitness == pytest.approx(twin - 1, abs=1e-4)


def test_a_python_fitness_sees_each_tree_s_outputs():
    values, is_minority, weights = random_rows(600)
    problem = new_problem(values, is_minority, weights, CORR_MIN)
    result = slow.evolve(problem, population_size=30, generations=3, function=slow.corr_min)
    rated = [pair for pair in zip(trees_of(result), result.fitness, strict=True) if pair[1] > 0]
    assert len(rated) > 20
    for tree, fitness in rated:
        outputs = slow.outputs(tree, values).astype(np.float64)
        assert fitness == pytest.approx(slow.corr_min(is_minority, outputs, weights))


def test_first_trees_are_ramped_half_and_half():
    result = slow.evolve(
        new_problem(*random_rows(20), ACCURACY), population_size=200, generations=0
    )
    trees = trees_of(result)

    def is_full(tree):
        return all(slow.height(c) == slow.height(tree) - 1 and is_full(c) for c in tree[2:])

    assert [slow.height(tree) for tree in trees[1::2]] == [2, 3, 4, 5, 6] * 20
    assert all(map(is_full, trees[1::2]))
    assert sum(map(is_full, trees[::2])) < 50
    assert all(
        1 <= slow.height(grown) <= slow.height(full)
        for grown, full in zip(trees[::2], trees[1::2], strict=True)
    )
    parts = {part[:2] for tree in trees for part in slow.subtrees(tree)}
    assert {symbol for symbol, _ in parts} == set(range(forest.CONSTANT + 1))
    constants = [value for symbol, value in parts if symbol == forest.CONSTANT]
    assert -1 <= min(constants) / forest.CONSTANT_STEPS < -0.9
    assert 0.9 < max(constants) / forest.CONSTANT_STEPS <= 1


def test_no_tree_breaks_a_limit_and_each_node_knows_its_subtree():
    costs = np.array([0, 0, 1, 1, 1, 1], np.int32)
    limits = {"max_size": 11, "max_cost": 3, "costs": costs}
    problem = new_problem(*random_rows(60), CORR_MIN)
    result = slow.evolve(problem, population_size=500, generations=3, max_depth=4, limits=limits)
    fields = "size", "height", "cost"
    for index in range(1, len(result.nodes)):
        tree = slow.spelled(result.nodes, index)
        expected = len(slow.subtrees(tree)), slow.height(tree), costs[slow.terminals(tree)].sum()
        assert tuple(result.nodes[index][field] for field in fields) == expected
    assert [result.nodes[field].max() for field in fields] == [11, 4, 3]


def test_offspring_come_from_their_parents():
    problem = new_problem(*random_rows(60), CORR_MIN)

    def generation(number, **rates):
        return trees_of(slow.evolve(problem, population_size=60, generations=number, **rates))

    def leaves(trees):
        return {part for tree in trees for part in slow.subtrees(tree) if len(part) == 2}

    parents = generation(0)
    assert set(generation(1, crossover_rate=0, mutation_rate=0)) < set(parents)
    crossed = generation(1, crossover_rate=1, mutation_rate=0)
    assert leaves(crossed) <= leaves(parents)
    assert len(set(crossed) - set(parents)) > 40
    assert leaves(generation(1, crossover_rate=0, mutation_rate=1)) - leaves(parents)


def test_larger_tournaments_choose_fitter_parents():
    problem = new_problem(*random_rows(60), CORR_MIN)
    copies = {"population_size": 200, "generations": 1, "crossover_rate": 0, "mutation_rate": 0}
    chosen = [slow.evolve(problem, tournament_size=size, **copies) for size in (1, 2, 6)]
    medians = [np.median(result.fitness) for result in chosen]
    assert medians[0] < medians[1] < medians[2]


def test_the_elite_keeps_the_best_fitness_from_falling():
    problem = new_problem(*random_rows(60), CORR_MIN)
    wild = {"population_size": 10, "generations": 40, "tournament_size": 1}
    kept, lost = (slow.evolve(problem, elitism=elite, **wild).records[:, 0] for elite in (1, 0))
    assert (np.diff(kept) >= 0).all()
    assert kept[-1] > kept[0]
    assert (np.diff(lost) < 0).any()


def test_trees_that_are_paid_to_grow_stay_within_the_forest():
    values, is_minority, weights = random_rows(10)
    problem = new_problem(values, is_minority, weights, ACCURACY, size_penalty=-1.0)
    result = slow.evolve(problem, population_size=4, generations=1500, max_depth=forest.DEEPEST)
    best = slow.spelled(result.nodes, result.best_roots(1)[0])
    assert 1000 < len(slow.subtrees(best)) <= 5000
    assert slow.height(best) <= forest.DEEPEST
    expected = slow.accuracy(is_minority, slow.outputs(best, values), weights)
    assert result.fitness.max() == pytest.approx(expected + len(slow.subtrees(best)))


def test_grafts_enter_the_first_population():
    problem = new_problem(*random_rows(20), ACCURACY)
    grafts = Grafts.of_products(np.array([[0, 1]]), np.zeros(6, np.int32), copies=5)
    others = {"leaves": np.arange(2, 6, dtype=np.int32)}
    result = slow.evolve(problem, population_size=20, generations=0, grafts=grafts, limits=others)
    product = slow.spelled(grafts.nodes, grafts.roots[0])
    assert sum(product in slow.subtrees(tree) for tree in trees_of(result)) == 5


@pytest.mark.parametrize("n_rows", [50, 13_000])
def test_a_seed_fixes_the_run_whatever_the_threads(n_rows):
    problem = new_problem(*random_rows(n_rows), CORR_MIN)
    one, three, other = (
        slow.evolve(problem, population_size=50, generations=4, seed=seed, jobs=jobs)
        for seed, jobs in [(1, 1), (1, 3), (2, 1)]
    )
    assert trees_of(one) == trees_of(three) != trees_of(other)
    assert one.fitness.tolist() == three.fitness.tolist()
