"""The scorecard's loss, its estimate of a rule's gain and mixtures of cards, against slow twins."""

import numba
import numpy as np
import pytest

from evorules._learning.jit import kernel
from evorules._learning.random import new_generator
from evorules._rules.kernels import mixtures
from evorules._rules.kernels.bits import WORD, pack_rows, zero_bits
from evorules._rules.kernels.cards import STATUS, Deck, Workspace, card_at
from evorules._rules.kernels.comparisons import Rows, padded_columns
from evorules._rules.kernels.fitness import (
    N_PLANES,
    NO_ACCURACY,
    Objective,
    fitness_of,
    gain_of_planes,
    slice_into_planes,
)
from evorules._rules.kernels.genes import FIRST_TERMINAL, NOT, coding_part
from evorules._rules.kernels.logistic import INTERCEPT_RIDGE, Targets
from evorules._rules.kernels.scales import SCALE, watch_for_drift
from evorules._rules.kernels.scorecard import Window, _prior, _refit, _size_and_penalty, refine
from tests.rules import slow_twins as slow
from tests.rules.samples import drifting

RIDGE, PENALTY, PAIR_COST = 2.0, 1.5, 1.75


@kernel
def refine_for(generator, deck, window, work, n_rounds):
    """Refine the deck's first card, and return its penalised loss."""
    card = card_at(deck, 0)
    for _ in range(n_rounds):
        refine(generator, card, window, work)
    loss = _refit(card, window, work)
    for rule in range(card.status.n_rules):
        loss += _size_and_penalty(card, card.rules[rule])[1]
        loss += _prior(card.weights[1 + rule], card.status.ridge)
    return loss


@numba.njit
def compiled_fitness(gene, coding, objective):
    return fitness_of(gene, coding, objective)


@pytest.mark.parametrize("n_classes", [2, 3])
def test_a_refined_card_has_the_loss_that_it_reports_and_the_best_weights(n_classes):
    table, labels = drifting(5 * WORD, n_classes=n_classes)
    table = table.select([0, 1, 2, 4])
    weights = np.random.default_rng(0).uniform(0.5, 1.5, len(table)).astype(np.float32)
    status = np.zeros(1, STATUS)
    settings = {"max_rules": 6, "max_comparisons": 6, "n_terminals": 30, "population": 12}
    settings |= {"proposals": 8, "generations": 3, "oblique_rate": 0.3, "new_rate": 0.3}
    for name, value in (
        settings | {"ridge": RIDGE, "penalty": PENALTY, "pair_cost": PAIR_COST}
    ).items():
        status[name] = value
    deck = Deck.allocate(status, n_classes, 5)
    rows = Rows(padded_columns(table.values), np.arange(4), table.is_categorical, 0, len(table))
    window = Window(rows, 0, 5, Targets(labels.codes.astype(np.int32), weights, n_classes))
    arguments = new_generator(0), deck, window, Workspace.allocate(deck)
    refine_for(*arguments, 200)
    for _ in range(60):
        reported = refine_for(*arguments, 0)

    pool, rules = deck.comparisons[0], deck.rules[0, : status["n_rules"][0]]
    terminals = np.array([[slow.holds(one, row) for row in table.values] for one in pool])
    design = np.array([np.ones(len(table)), *(slow.outcomes(rule, terminals) for rule in rules)])
    symbols = np.concatenate([slow.symbols_of(slow.tree_of(rule)) for rule in rules])
    used = pool[symbols[symbols >= FIRST_TERMINAL] - FIRST_TERMINAL]

    def loss(points):
        penalty = PENALTY * np.where(used["other"] >= 0, PAIR_COST, 1).sum()
        prior = INTERCEPT_RIDGE * (points[0] ** 2).sum() / 2
        prior += 2 * RIDGE * np.log1p(points[1:] ** 2 / 4).sum()
        return slow.log_loss(points.T @ design, labels.codes, weights) + prior + penalty

    points = deck.weights[0, : len(design)].astype(float)
    assert 2 <= len(used) == status["size"][0] <= 6
    assert reported == pytest.approx(loss(points), rel=1e-3)
    for term in range(len(design)):
        for nudge in (-0.05, 0.05):
            nudged = points.copy()
            nudged[term, -1] += nudge
            assert loss(nudged) > loss(points)


@pytest.mark.filterwarnings("ignore:overflow encountered")
@pytest.mark.parametrize(("first", "n_words"), [(0, 32), (3, 32), (15, 26)])
def test_counting_bit_planes_estimates_the_second_order_gain(first, n_words):
    random, last = np.random.default_rng(0), first + n_words
    covered = random.random(n_words * WORD) < 0.3
    probabilities = random.uniform(0.1, 0.9, len(covered))
    gradients = (
        (random.random(len(covered)) < probabilities + 0.25 * covered) - probabilities
    ).astype("f4")
    hessians = (probabilities * (1 - probabilities)).astype("f4")
    # Outside the window, the rule covers every row and the planes have what an earlier one left.
    planes, bits = ~zero_bits(N_PLANES, last * WORD), zero_bits(2, last * WORD)
    bits[0, first:last] = pack_rows(~covered[None])[0, :n_words]
    units = slice_into_planes(gradients, hessians, np.zeros(len(covered), "u1"), planes, first)
    gain = gain_of_planes(planes, first, last, units, RIDGE, PENALTY, 5)
    objective = Objective(bits, planes, first, last, np.ones(1), NO_ACCURACY, gain)
    gene = np.array([NOT, FIRST_TERMINAL, FIRST_TERMINAL], np.int16)
    arguments = gene, coding_part(gene), objective

    share = hessians[covered].sum() / hessians.sum()
    gradient = gradients[covered].sum() - share * gradients.sum()
    exact = gradient**2 / (hessians[covered].sum() * (1 - share) + RIDGE) / 2 - PENALTY
    assert exact > 20
    assert fitness_of(*arguments) == pytest.approx(exact, rel=0.05)
    assert compiled_fitness(*arguments) == fitness_of(*arguments)


@pytest.mark.parametrize("n_classes", [2, 4])
def test_a_mixture_is_judged_by_its_brier_score_and_steps_up_the_likelihood(n_classes):
    scores = np.random.default_rng(0).standard_normal((n_classes, 3)).astype(np.float32)
    candidates, label = mixtures.Mixtures.allocate(3, n_classes), 1
    weights = candidates.statistics[mixtures.WEIGHTS : mixtures.WEIGHTS + 2]
    before = weights.copy()
    mixtures.update_mixtures(candidates, scores.ravel(), n_classes, label, np.float32(2))
    for candidate, cards in enumerate(candidates.members.T):
        probabilities = slow.probabilities(scores[:, cards] @ before[:, candidate])
        brier = ((probabilities - np.eye(n_classes)[label]) ** 2).sum()
        assert candidates.statistics[mixtures.LOSSES :, candidate] == pytest.approx(
            [2 * brier] * 2, rel=2e-3
        )
        gradients = scores[label, cards] - probabilities @ scores[:, cards]
        assert (
            np.sign(weights[:, candidate] - before[:, candidate]).tolist()
            == np.sign(gradients).tolist()
        )


@pytest.mark.parametrize("n_classes", [2, 5])
def test_mixtures_are_judged_in_a_kernel_exactly_as_in_numpy(n_classes):
    random = np.random.default_rng(0)
    compiled = numba.njit(lambda *arguments: mixtures.update_mixtures(*arguments))
    in_numpy, in_kernel = (mixtures.Mixtures.allocate(6, n_classes) for _ in range(2))
    for scores in (8 * random.standard_normal((50, 6 * n_classes))).astype(np.float32):
        row = scores, n_classes, int(random.integers(n_classes)), np.float32(random.random() * 40)
        mixtures.update_mixtures(in_numpy, *row)
        compiled(in_kernel, *row)
    assert in_numpy.statistics.tolist() == in_kernel.statistics.tolist()
    assert len(np.unique(in_kernel.statistics[mixtures.WEIGHTS])) > 5


def test_selection_keeps_the_size_limit():
    candidates, status = mixtures.Mixtures.allocate(3, 2), np.zeros(3, STATUS)
    status["size"] = [0, 4, 5]
    candidates.statistics[mixtures.LOSSES :, :6] = [90, 60, 50, 70, 80, 10]

    select = numba.njit(
        lambda candidates, status, limit: mixtures.select_mixture(
            candidates, 0, status, 100.0, limit
        )
    )

    def selected(limit):
        return candidates.members[:, select(candidates, status, limit)].tolist()

    assert [selected(limit) for limit in (9, 8, 4, 3)] == [[1, 2], [2, 2], [1, 1], [0, 0]]


def test_a_window_is_cut_near_where_the_errors_rose_and_not_before():
    scale = np.zeros(1, SCALE).view(np.recarray)[0]
    scale.alarm_level = 10.0
    rates = np.repeat([0.1, 0.4], [3000, 300])
    for row, is_error in enumerate((np.random.default_rng(0).random(3300) < rates).tolist()):
        watch_for_drift(scale, is_error, row, 0)
        assert scale.since == 0 or row > 3000
    assert 2900 < scale.since < 3200
