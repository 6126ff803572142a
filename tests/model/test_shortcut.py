"""The quick way to two classes' labels, against the stated order of operations."""

from functools import reduce

import numpy as np
import pytest
from msgspec.structs import replace

from evorules._model.blocks import _ROWS_PER_BLOCK
from evorules._model.expressions import Arithmetic, Clip, Feature
from evorules._model.inputs import used_columns
from evorules._model.model import Term
from evorules._model.shortcut import shortcut
from tests.model.generated import NUMERIC, TABLE, Generator, model_of

CENTRES = [0.0, 0.1, -2.0, 1 / 3, 700.0, 1e-100]
SCALES = [1.0, 0.3, -3.0, 0.007, 4100.0]


def mostly_sums(seed):
    """Three long sums of clipped features, the last with any formula added."""
    generator = Generator(seed)

    def feature():
        scaling = generator.choice(CENTRES), generator.choice(SCALES)
        return Clip(Feature(generator.choice(NUMERIC), *scaling), generator.choice([1.0, 2.0]))

    def join(left, right):
        return Arithmetic(generator.choice("+-"), *generator.sample([left, right], 2))

    sums = [reduce(join, [feature() for _ in range(5)]) for _ in range(3)]
    sums[-1] = join(sums[-1], generator.formula(1))
    terms = [Term(each, (generator.choice([0, 0.7]), generator.uniform(-2, 2))) for each in sums]
    return generator.build([0, 1], [generator.choice([0, 0.2]), generator.uniform(-1, 1)], terms)


def quick_winners(model, X):
    return shortcut(model, used_columns(model, X))(slice(None))


def stated_winners(model, X):
    return model.points(X).argmax(axis=1)


def test_its_winners_are_the_stated_ones_on_missing_and_extreme_values():
    answers = [(model, quick_winners(model, TABLE)) for model in map(mostly_sums, range(90))]
    answered = [(model, winners) for model, winners in answers if winners is not None]
    assert len(answered) > 40
    for model, winners in answered:
        assert np.array_equal(winners, stated_winners(model, TABLE))


@pytest.mark.parametrize("seed", range(30))
def test_a_lead_as_small_as_a_rounding_error_is_decided_as_stated(seed):
    model = mostly_sums(seed)
    for row in range(20):
        X = TABLE.take(slice(row, row + 1))
        [[first, second]] = model.points(X)
        tied = replace(model, start=(model.start[0], float(model.start[1] + first - second)))
        assert quick_winners(tied, X) is None
        assert tied.predict(X) == stated_winners(tied, X)


@pytest.mark.parametrize(
    ("feature", "limit", "x", "start"),
    [
        (Feature("x", 0.0, 1e-100), 1.0, 0.9e-100, -0.5),
        (Feature("x", 0.0, 1e100), 2.0, 1e300, -1.5),
    ],
)
def test_a_value_that_is_bounded_counts_as_bounded(feature, limit, x, start):
    assert model_of(Clip(feature, limit), start=start).predict([[x, 0]]).tolist() == ["no"]


def test_one_tie_among_many_blocks_goes_to_the_first_class():
    model = model_of(Clip(Feature("x", 0.1, 0.3), 1.0), start=0.0)
    X = np.random.default_rng(0).normal(size=(3 * _ROWS_PER_BLOCK, 2))
    X[_ROWS_PER_BLOCK + 7, 0] = 0.1
    before = X.copy()
    assert np.array_equal(model.predict(X) == "yes", X[:, 0] > 0.1)
    assert np.array_equal(X, before)
