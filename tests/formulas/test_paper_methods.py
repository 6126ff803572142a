"""The methods of Pei, Xue, Shang and Zhang (2019)."""

import pickle
from dataclasses import astuple, replace

import numpy as np
import pytest

from evorules._common.errors import InputError
from evorules._formulas import voting
from evorules._formulas.paper_methods import GP, TreeReuse
from evorules._formulas.search import Search
from evorules._model.evaluation import evaluate
from evorules._model.expressions import Feature
from tests.formulas import slow_twins as slow
from tests.formulas.slow_twins import mean_recall, planted, training_of


def test_the_defaults_are_table_2():
    assert astuple(GP())[:7] == (1024, 50, 10, 0.8, 0.2, 6, 1)
    assert astuple(TreeReuse())[:8] == (256, 40, 10, 0.8, 0.2, 6, 1, 5)


@pytest.mark.parametrize(
    ("learner", "setting"),
    [
        (GP, {"fitness": "auc"}),
        (GP, {"population_size": 1}),
        (GP, {"generations": 2.5}),
        (GP, {"max_depth": 21}),
        (GP, {"crossover_rate": 0.9}),
        (GP, {"elitism": 1024}),
        (TreeReuse, {"reuse": "all"}),
        (TreeReuse, {"reuse_rate": 5}),
        (TreeReuse, {"feature_sets": 0}),
    ],
)
def test_a_bad_setting_is_named(learner, setting):
    with pytest.raises(InputError, match=next(iter(setting))):
        learner(**setting)


@pytest.mark.parametrize("fitness", ["accuracy", "balanced"])
def test_the_model_scores_what_its_tree_did_in_the_search(fitness):
    X, y = planted(90, 10, shift=1)
    fitted = GP(fitness=fitness, population_size=100, generations=10).fit(training_of(X, y))
    model = fitted.model
    score = mean_recall(model, X, y) if fitness == "balanced" else np.mean(model.predict(X) == y)
    assert score == pytest.approx(fitted.history[-1]["best_fitness"])


def test_corr_min_fits_its_cut():
    X, y = planted(90, 1, shift=8)
    model = GP(population_size=50, generations=3).fit(training_of(X + 100, y)).model
    assert mean_recall(model, X + 100, y) == 1


@pytest.mark.parametrize("sign", [1, -1])
def test_the_cut_leaves_the_scattered_class_more_room(sign):
    # The means are 0 and 20 and the deviations 1 and 9, so 2 is two deviations from both.
    outputs = sign * np.array([-1.0, 1, -1, 1, 11, 29])
    training = training_of(outputs[:, None], np.array([0, 0, 0, 0, 1, 1]))
    vote = voting.soft_vote(voting.Evaluated(Feature("x0"), outputs), training, 1).expression
    nearby = training_of(sign * np.array([[1.9], [2.0], [2.1]]), np.array([0, 0, 1]))
    assert np.sign(evaluate(vote, nearby.table)).tolist() == [-1, 0, 1]


def test_history_and_population_are_kept():
    training = training_of(*planted(60, 10, n_classes=3))
    fitted = pickle.loads(pickle.dumps(GP(population_size=20, generations=4).fit(training)))
    steps = [(row["label"], row["generation"]) for row in fitted.history]
    assert steps == [(label, generation) for label in range(3) for generation in range(5)]
    assert len(fitted.population) == 60
    last = fitted.population[-20:]
    assert {tree["label"] for tree in last} == {2}
    assert max(tree["fitness"] for tree in last) == fitted.history[-1]["best_fitness"]
    assert np.mean([tree["size"] for tree in last]) == fitted.history[-1]["mean_size"]
    assert "x1" in last[0]["formula"]


def test_a_python_function_is_the_fitness():
    X, y = planted(60, 5)

    def likeness_to_x3(is_minority, outputs, weights):
        assert is_minority.sum() == y.sum()
        return -np.abs(np.sort(outputs) - np.sort(X[:, 3])).max()

    learner = GP(fitness=likeness_to_x3, population_size=60, generations=8)
    assert learner.fit(training_of(X, y)).model.features == ["x3"]


@pytest.mark.parametrize("result", [None, "good", [1.0, 2.0]])
def test_a_fitness_that_is_no_number_is_refused(result):
    with pytest.raises(InputError, match="fitness must return a number"):
        GP(fitness=lambda *_: result, population_size=10).fit(training_of(*planted(20, 2)))


def test_a_fitness_that_is_always_nan_is_refused():
    with pytest.raises(InputError, match="no tree of the last generation has a fitness"):
        GP(fitness=lambda *_: np.nan, population_size=10).fit(training_of(*planted(20, 2)))


@pytest.mark.parametrize("counts", [(90, 10), (10, 90), (20, 45, 35), (10, 20, 70)])
def test_the_commonest_class_wins_when_every_tree_is_constant(counts):
    y = np.repeat(np.arange(len(counts)), counts)
    X = np.zeros((len(y), 1))
    model = GP(fitness="accuracy", population_size=20).fit(training_of(X, y)).model
    assert set(model.predict(X)) == {np.argmax(counts)}


def chain_of(reuse, monkeypatch):
    """Of each run of a fit: its terminals, its first population's subtrees, and its good trees."""
    runs, run = [], Search.run

    def spy(search, problem, generator, deadline, grafts):
        first = run(replace(search, generations=0), problem, generator.copy(), deadline, grafts)
        last = run(search, problem, generator, deadline, grafts)
        planted_parts = {slow.spelled(first.nodes, node) for node in range(1, len(first.nodes))}
        good = [slow.spelled(last.nodes, root) for root in last.best_roots(2)]
        runs.append((set(search.breeding.leaves[:-1]), planted_parts, good))
        return last

    monkeypatch.setattr(Search, "run", spy)
    learner = TreeReuse(reuse=reuse, population_size=40, generations=10)
    learner.fit(training_of(*planted(60, 5002)))
    assert len(runs) == 5
    return runs


@pytest.mark.parametrize("reuse", ["trees", "features", "nothing"])
def test_each_run_gets_new_features_and_what_the_one_before_passes_on(reuse, monkeypatch):
    seen, good = set(), []
    for terminals, planted_parts, next_good in chain_of(reuse, monkeypatch):
        found = {terminal for tree in good for terminal in slow.terminals(tree)}
        assert len(terminals - seen) in (1000, 1001)
        assert terminals & seen == (set() if reuse == "nothing" else found)
        blocks = {part for tree in good for part in slow.subtrees(tree) if slow.height(part)}
        assert bool(blocks & planted_parts) == (reuse == "trees" and bool(good))
        seen, good = seen | terminals, next_good
    assert seen == set(range(5002))


def test_five_different_trees_vote_softly():
    X, y = planted(90, 200, shift=0)
    X[y == 1, ::4] += 1
    training = training_of(X, y)
    model = TreeReuse(population_size=60, generations=10).fit(training).model
    votes = np.array([evaluate(term.expression, training.table) for term in model.terms])
    assert len(np.unique(votes, axis=0)) == 5
    assert np.abs(votes).max() == 1
    assert len(np.unique(votes)) > 50
    assert model.predict(X).tolist() == (votes.mean(axis=0) > 0).tolist()
