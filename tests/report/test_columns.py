"""What the pictures and the table of a model's columns say, against its own terms."""

import numpy as np
import pytest

from evorules._data.tabulate import as_table
from evorules._learning import effects
from evorules._learning.effects import Probe, Sampler
from evorules._model.expressions import (
    And,
    Arithmetic,
    Comparison,
    Feature,
    InSet,
    Missing,
    Or,
    Ramp,
)
from evorules._model.model import simplified_model, with_training
from evorules._model.spec import Term
from evorules._report.blocks import model_blocks

RANDOM = np.random.default_rng(0)
TABLE = as_table(
    {
        "age": RANDOM.choice([np.nan, -7, *range(18, 80)], 500),
        "job": RANDOM.choice(["clerk", "cook", "pilot"], 500).astype(object),
        "a": RANDOM.normal(size=500),
        "b": RANDOM.normal(size=500),
    }
)


def probe_of(*terms, log_odds_per_point=0.1):
    model = simplified_model(
        method="rule",
        names=TABLE.names,
        is_categorical=TABLE.is_categorical,
        classes=("no", "yes"),
        start=(5.0, 0.0),
        terms=[Term(expression, (0.0, points)) for expression, points in terms],
        log_odds_per_point=log_odds_per_point,
        special={"age": [-7]},
    )
    return Probe.of(with_training(model, TABLE), TABLE, np.zeros(500, np.int64))


def apart(effect):
    return dict(zip(effect.apart, effect.mean[len(effect.grid) :, 0], strict=True))


@pytest.mark.parametrize(("positive", "sign"), [(1, 1), (0, -1)])
def test_a_ramp_a_step_a_special_code_and_a_gap_get_the_cards_points(positive, sign):
    probe = probe_of(
        (Ramp("age", 30, 50), 10.0),
        (Comparison("age", "<=", 25.0), 3.0),
        (Comparison("age", "=", -7.0), 6.0),
        (Missing("age"), 2.0),
        (Comparison("a", ">", 0.0), 50.0),
    )
    effect = effects.effect([probe], "age", positive)
    ages = effect.grid
    expected = np.interp(ages, [30, 50], [0, 10]) + 3 * (ages <= 25)
    assert effect.mean[: len(ages), 0] == pytest.approx(sign * expected)
    assert {25, np.nextafter(25, 26), 30, 50} <= set(ages)
    assert ages.min() > 10
    assert apart(effect) == {"-7": sign * 6, "(missing)": sign * 2}
    assert np.array_equal(effect.low, effect.high)


def test_a_set_gives_its_points_to_its_categories_alone():
    effect = effects.effect([probe_of((InSet("job", ("cook", "pilot")), 4.0))], "job", 1)
    assert apart(effect) == {"clerk": 0, "cook": 4, "pilot": 4, "(any other)": 0, "(missing)": 0}


def test_a_term_on_two_columns_is_a_band_and_names_its_partner():
    probe = probe_of((And((Comparison("a", ">", 0.0), Comparison("b", ">", 0.0))), 8.0))
    effect = effects.effect([probe], "a", 1)
    assert effect.partners == ["b"]
    assert (effect.low[-2, 0], effect.high[-2, 0], effect.high[0, 0]) == (0, 8, 0)
    assert effect.mean[-2, 0] == pytest.approx(4, abs=1)


def test_models_that_word_and_scale_one_effect_differently_agree_in_log_odds():
    above = probe_of((Comparison("a", ">", 0.0), 10.0))
    below = probe_of((Comparison("a", "<=", 0.0), -2.0), log_odds_per_point=0.5)
    effect = effects.effect([above, below], "a", 1)
    assert effect.low[:-1] == pytest.approx(effect.high[:-1])
    assert np.ptp(effect.mean[:-1]) == pytest.approx(1)


def test_a_weight_is_the_log_odds_between_the_quartiles_and_a_product_has_no_direction():
    linear = probe_of((Feature("a", 1.0, 2.0), -30.0), (Feature("b"), 1.0))
    found = effects.weight([linear], "a", 1)
    between = np.ptp(np.quantile(TABLE.values[:, 2], [0.25, 0.75]))
    assert (found.log_odds, found.agreement) == pytest.approx((-1.5 * between, 1))
    assert effects.most_swaying([linear]) == ["a", "b"]
    product = probe_of((Arithmetic("*", Feature("a"), Feature("b")), 10.0))
    assert effects.weight([product], "a", 1).agreement < 0.7


def test_counts_are_shown_per_depth_and_references_are_not_features():
    random = np.random.default_rng(0)
    shares, depth = random.random(300), 10 ** random.uniform(2, 5, 300)
    table = as_table({"r1": 0.4 * depth, "gene": shares * depth, "r2": 0.6 * depth})
    model = simplified_model(
        method="formula",
        names=table.names,
        is_categorical=table.is_categorical,
        classes=("no", "yes"),
        start=(0.0, 0.0),
        terms=[Term(Feature("gene", references=("r1", "r2")), (0.0, 4.0))],
    )
    probe = Probe.of(model, table, np.zeros(300, np.int64))
    assert effects.most_swaying([probe]) == effects.chosen_features(model) == ["gene"]
    assert np.sort(probe.seen("gene")) == pytest.approx(np.sort(shares))
    between = np.ptp(np.quantile(shares, [0.25, 0.75]))
    assert effects.weight([probe], "gene", 1).log_odds == pytest.approx(4 * between)


def test_the_sample_is_bounded_and_the_same_however_rows_come():
    model = probe_of((Feature("a"), 1.0)).model
    values, actual = np.arange(9000.0)[:, None], np.arange(9000) % 3 - 1
    whole, pieces = Sampler(model), Sampler(model)
    whole.offer(values, actual)
    for rows in np.array_split(np.arange(9000), 7):
        pieces.offer(values[rows], actual[rows])
    assert np.array_equal(whole.probe.values, pieces.probe.values)
    assert np.array_equal(pieces.probe.values[:, 0] % 3 - 1, pieces.probe.actual)
    assert np.bincount(pieces.probe.actual) == pytest.approx([1000, 1000], abs=20)


def test_the_tree_is_only_for_deeply_nested_terms():
    a, b, age, job = (Missing(name) for name in ("a", "b", "age", "job"))
    assert len(model_blocks(probe_of((And((a, Or((b, age)))), 1.0)).model)) == 1
    assert len(model_blocks(probe_of((And((a, Or((b, And((age, job)))))), 1.0)).model)) == 2
