import matplotlib
import numpy as np
import pytest
from matplotlib import pyplot
from sklearn.metrics import roc_auc_score
from sklearn.tree import DecisionTreeClassifier

from evorules import InputError, TaguchiSearchCV, plot
from evorules._model.expressions import Arithmetic, Comparison, Feature
from evorules._model.model import simplified_model
from evorules._model.spec import Term

X = np.random.default_rng(0).normal(size=(200, 3))
y = np.where(X[:, 0] + X[:, 1] > 0.8, "yes", "no")


@pytest.fixture(autouse=True)
def _off_screen():
    matplotlib.use("agg")
    yield
    pyplot.close("all")


def model_of(*weighted, classes=("no", "yes")):
    zeros = (0.0,) * (len(classes) - 1)
    return simplified_model(
        method="rule",
        names=["x0", "x1", "x2"],
        is_categorical=[False] * 3,
        classes=classes,
        start=(1.0, *zeros),
        terms=[Term(expression, (*zeros, points)) for expression, points in weighted],
    )


def above(column):
    return Comparison(column, ">", 0.5)


def texts(artists):
    return [artist.get_text() for artist in artists]


def test_roc_and_the_confusion_matrix_agree_with_the_models_predictions():
    model = model_of((above("x0"), 3.0), (above("x1"), 2.0))
    false_rates, true_rates = plot.roc(model, X, y).lines[0].get_data()
    area = roc_auc_score(y, model.predict_proba(X)[:, 1])
    assert np.trapezoid(true_rates, false_rates) == pytest.approx(area)

    ax = pyplot.subplot()
    assert plot.confusion_matrix(model, X, y, ax=ax) is ax
    [top_right] = [text for text in ax.texts if text.get_position() == (1, 0)]
    false_alarms = ((y == "no") & (model.predict(X) == "yes")).sum()
    assert top_right.get_text().split()[0] == str(false_alarms)
    assert plot.score_distributions(model, X, y).get_xlabel() == "probability given to yes"


def test_calibration_points_and_the_heat_map_show_the_models_own_numbers():
    model = model_of((above("x0"), 3.0))
    risks, rates = plot.calibration(model, X, y).lines[0].get_data()
    is_above = X[:, 0] > 0.5
    assert risks == pytest.approx(np.unique(model.predict_proba(X)[:, 1]))
    assert rates == pytest.approx([(y[rows] == "yes").mean() for rows in (~is_above, is_above)])

    values, points = plot.column_points(model, X, "x0").lines[0].get_data()
    assert np.array_equal(points, 3 * (values > 0.5))

    ax = plot.heat_map(model, X, y)
    [percentiles] = ax.collections[0].get_array()
    n_rare = (y == "yes").sum()
    assert texts(ax.get_xticklabels()) == ["no", "yes"]
    assert percentiles[-n_rare:].mean() > percentiles[:-n_rare].mean() + 0.2


def test_accuracy_over_time_sets_the_predictions_against_both_baselines():
    labels = np.tile(["a", "b"], 1000)
    predictions = np.concatenate([labels[:1000], np.full(1000, "c")])
    model, no_change, majority, change = plot.accuracy_over_time(
        labels, predictions, changes=[1000]
    ).lines
    rows, accuracy = model.get_data()
    assert np.array_equal(accuracy, rows < 1000)
    assert not no_change.get_ydata().any()
    assert majority.get_ydata().mean() == pytest.approx(0.5, abs=0.01)
    assert change.get_xdata()[0] == 1000


def test_columns_are_counted_and_weighed():
    models = [model_of((above("x1"), 2.0)), model_of((above("x0"), 1.0), (above("x1"), 3.0))]
    ax = plot.feature_counts(models)
    assert texts(ax.get_yticklabels()) == ["x1", "x0"]
    assert [bar.get_width() for bar in ax.patches] == [2, 1]
    ax = plot.columns_over_time({100: models[0], 200: models[1]})
    assert [row.get_array().ravel().tolist() for row in ax.collections] == [[1, 0.75], [0, 0.25]]


def test_a_huge_tree_is_cut_and_says_so():
    def grown(depth, number):
        if not depth:
            return Feature("x0", centre=float(number))
        return Arithmetic("*", grown(depth - 1, 2 * number), grown(depth - 1, 2 * number + 1))

    boxes = texts(plot.tree(model_of((grown(8, 1), 1.0))).texts)
    assert len(boxes) < 200
    assert any(box.endswith("nodes") for box in boxes)


def test_a_tree_without_terms_is_one_box():
    assert texts(plot.tree(model_of()).texts) == ["ALWAYS no"]


def test_main_effects_are_those_of_the_search():
    grid = {"max_depth": [1, 4], "min_samples_leaf": [1, 10, 30]}
    search = TaguchiSearchCV(DecisionTreeClassifier(random_state=0), grid, cv=2).fit(X, y)
    ax = plot.main_effects(search)
    assert ax.lines[0].get_ydata() == pytest.approx(search.effects_["max_depth"]["mean_test_score"])
    assert texts(ax.get_xticklabels()) == ["1", "4", "1", "10", "30"]


@pytest.mark.parametrize(
    ("draw", "cause"),
    [
        (lambda: plot.tree(DecisionTreeClassifier()), "expected a model"),
        (lambda: plot.roc(model_of(), X, y[:5]), "5 labels for 200 rows"),
        (lambda: plot.roc(model_of(), X, y == "yes"), "none of the model's classes"),
        (lambda: plot.column_points(model_of((above("x0"), 1.0)), X, "x1"), "x0"),
        (lambda: plot.heat_map(model_of(), X, y), "nothing to draw"),
        (lambda: plot.feature_counts([]), "nothing to draw"),
        (lambda: plot.main_effects(TaguchiSearchCV(None, {})), "needs a fitted"),
    ],
)
def test_a_wrong_argument_is_named(draw, cause):
    with pytest.raises(InputError, match=cause):
        draw()
