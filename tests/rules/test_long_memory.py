"""The adaptive learner where its long memory answers."""

from pathlib import Path

import numpy as np
import pytest
from scipy.special import softmax
from sklearn.metrics import average_precision_score
from threadpoolctl import threadpool_info, threadpool_limits

from evorules import AdaptiveRuleClassifier, InputError, RuleClassifier, StreamRunner, load, parse
from evorules._data.labels import as_labels
from evorules._data.tabulate import as_table
from evorules._model import expressions as nodes
from evorules._model.model import simplified_model
from evorules._model.spec import Term
from evorules._model.syntax import parse_rule
from evorules._rules.adaptive import Adaptive
from evorules._rules.kernels import programs
from evorules._rules.long_cards import brier
from evorules._rules.long_fitting import Fitting
from evorules._rules.reservoir import Reservoir
from tests.rules.samples import drifting, forecast, is_right, mixed_columns, play, start

DELAY = 300


def rules_of(model):
    return {term.expression for term in model.terms}


def risks_of(runner, X, y):
    """Of the class True, and 0 where there was no model."""
    result = runner.run(X, y)
    said = result.predictions.astype(bool)
    return np.nan_to_num(np.where(said, result.confidences, 1 - result.confidences))


def smooth(n_rows, start=0.0, seed=0):
    random = np.random.default_rng(seed)
    X = random.standard_normal((n_rows, 4))
    return X, random.logistic(size=n_rows) < start + 2 * X[:, 0] - X[:, 1]


@pytest.mark.parametrize("n_classes", [2, 3])
@pytest.mark.parametrize(
    "settings", [Adaptive(), Adaptive(update_every=7, class_weight="balanced")]
)
def test_the_printed_model_predicts_and_each_has_a_version(settings, n_classes):
    (table, labels), (unseen, _) = drifting(1800, n_classes=n_classes), drifting(300, seed=9)
    runner, models = start(settings, delay=DELAY), {}
    for rows in np.split(np.arange(len(table)), range(310, 1800, 83)):
        play(runner, table.take(rows), labels.take(rows))
        model, classes = runner.model, runner.schema.classes
        (codes, versions, sizes), probabilities, _ = forecast(runner, unseen)
        assert [classes[code] for code in codes] == model.predict(unseen).tolist()
        order = [classes.index(label) for label in model.classes]
        np.testing.assert_allclose(probabilities[:, order], model.predict_proba(unseen))
        assert (versions[0], sizes[0]) == (runner.version, model.n_comparisons)
        assert models.setdefault(runner.version, model) == model
    assert 3 < runner.version < 20


@pytest.mark.parametrize("n_classes", [2, 5])
def test_the_brier_score_is_that_of_the_probabilities(n_classes):
    random = np.random.default_rng(0)
    scores = random.normal(size=(n_classes, 200)) * random.choice([0, 1, 1000], 200)
    labels = random.integers(n_classes, size=200)
    errors = softmax(scores, axis=0) - np.eye(n_classes)[labels].T
    assert brier(scores, labels) == pytest.approx((errors**2).sum(axis=0))


def test_a_program_gives_a_models_own_answers():
    table = as_table(mixed_columns(500))
    high, red = nodes.Comparison("price", ">", 0.5), nodes.Comparison("colour", "!=", "red")
    lines = [
        nodes.Ramp("gappy", -1.0, 3.0),
        nodes.Ramp("count", 0.0, 3.0),
        nodes.Xor(high, nodes.Not(nodes.Comparison("gappy", "<=", 0.5))),
        nodes.Or(
            (nodes.And((high, red, nodes.Missing("gappy"))), nodes.Comparison("count", "=", 2))
        ),
        nodes.InSet("colour", ("blue", "green")),
        nodes.PairComparison("gappy", -1.0, "price", ">", 0.0),
        nodes.PairComparison("gappy", -1.0, "count", "<=", 0.0),
        nodes.PairComparison("load", 80.0, "price", "<=", 90.0),
    ]
    points = np.random.default_rng(0).integers(-9, 9, (len(lines), 3)).astype(float).tolist()
    model = simplified_model(
        method="adaptive",
        names=table.names,
        is_categorical=table.is_categorical,
        classes=[0, 1, 2],
        start=[0, 0, 0],
        terms=map(Term, lines, map(tuple, points)),
        log_odds_per_point=0.1,
    )
    labels, risks, rows = np.zeros(500, np.int64), np.zeros((500, 3)), table.values.copy(order="C")
    programs.predict(programs.Program.of(model, np.arange(3)), rows, np.arange(500), labels, risks)
    assert labels.tolist() == model.predict(table).tolist()
    np.testing.assert_allclose(risks, model.predict_proba(table), rtol=1e-12)


def test_a_seed_fixes_the_result_for_any_batches_column_order_and_checkpoint(tmp_path):
    table, labels = drifting(2000, n_classes=3)
    said = play(start(Adaptive(), 3, delay=DELAY), table, labels)
    cuts = np.sort(np.random.default_rng(0).integers(0, len(table), 40))
    assert play(start(Adaptive(), 3, delay=DELAY), table, labels, cuts) == said
    assert play(start(Adaptive(), 3, delay=DELAY), table.select(range(6, -1, -1)), labels) == said
    runner, answers = start(Adaptive(), 3, delay=DELAY), []
    for rows in np.split(np.arange(len(table)), [100, 301, 777, 1300]):
        answers += play(runner, table.take(rows), labels.take(rows))
        runner.save(tmp_path / "state")
        runner = StreamRunner.load(tmp_path / "state")
    assert answers == said


def test_a_checkpoint_keeps_the_slower_rhythm_of_a_rare_class_with_late_labels(tmp_path):
    (X, y), reviews = smooth(9000, start=-8), {}
    whole, runner, risks = start(Adaptive(), delay=DELAY), start(Adaptive(), delay=DELAY), []
    for rows in np.split(np.arange(9000), range(450, 9000, 450)):
        risks += risks_of(runner, X[rows], y[rows]).tolist()
        runner.save(tmp_path / "state")
        runner = StreamRunner.load(tmp_path / "state")
        reviews[runner.learner._standing.handed_on] = runner.learner.short._count("update_every")
    assert risks == risks_of(whole, X, y).tolist()
    assert reviews == {128: 1, 500: 1, 1000: 1, 2000: 64, 4000: 64, 6000: 64, 8000: 64}


def test_single_rows_give_what_blocks_give():
    (X, y), runner = smooth(1200), start(Adaptive())
    expected, said = start(Adaptive(), delay=DELAY).run(X, y).predictions.tolist(), []
    rows = [
        runner.align_row({f"x{n}": x for n, x in enumerate(row)}, is_question=False) for row in X
    ]
    for number, row in enumerate(rows):
        code, _ = runner.predict_row(row)
        said.append(runner.schema.classes[code] if code >= 0 else None)
        if number >= DELAY:
            code = runner.schema.codes_of([bool(y[number - DELAY])]).item()
            runner.learn_row(rows[number - DELAY], code, 1.0)
    assert said == expected


def test_later_rows_change_no_earlier_prediction():
    X, y = smooth(1500)
    other = np.where(np.arange(1500) < 750, y, ~y)
    said, altered = (start(Adaptive(), delay=DELAY).run(X, its).predictions for its in (y, other))
    assert said[: 751 + DELAY].tolist() == altered[: 751 + DELAY].tolist()
    assert said.tolist() != altered.tolist()


def test_rules_hold_still_while_points_move():
    (X, y), runner, models = smooth(10_000), start(Adaptive(), delay=DELAY), []
    for rows in np.split(np.arange(10_000), 40):
        models.append(runner.run(X[rows], y[rows]).model)
    assert len({frozenset(rules_of(model)) for model in models[20:]}) <= 10
    assert len({(model.start, model.terms) for model in models[20:]}) > 12
    assert any(isinstance(line, nodes.Ramp) for line in rules_of(models[-1]))


def test_an_old_concept_comes_back_sooner_than_it_was_learned():
    X = np.random.default_rng(0).random((13_000, 4))
    is_first = (np.arange(13_000) < 5000) | (np.arange(13_000) >= 11_000)
    y = np.where(is_first, (X[:, 0] > 0.5) ^ (X[:, 1] > 0.3), X[:, 2] > 0.5)
    right = start(Adaptive(), delay=DELAY).run(X, y).predictions == y
    assert right[6500:11_000].mean() > 0.95
    assert right[11_251 + DELAY : 11_500 + DELAY].mean() > 0.95


def test_a_rare_class_is_kept_and_its_risk_is_true():
    (X, y), runner = smooth(60_000, start=-8), start(Adaptive(update_every=4))
    risks, later = risks_of(runner, X, y), slice(30_000, None)
    rows = runner.learner.long.rows
    assert len(rows.labels) <= 5001
    assert (
        np.count_nonzero(rows.labels == runner.schema.code_of[True])
        == y[: runner.learner._standing.handed_on].sum()
    )
    assert risks[later].mean() == pytest.approx(y[later].mean(), rel=0.3)
    best = average_precision_score(y[later], (2 * X[:, 0] - X[:, 1])[later])
    assert average_precision_score(y[later], risks[later]) > 0.7 * best


def test_class_weights_move_the_decision_and_not_the_risk():
    X, y = smooth(3000, start=-3)
    model = start(Adaptive(class_weight="balanced"), delay=DELAY).run(X, y).model
    assert model.predict_proba(X)[:, 1].mean() == pytest.approx(y.mean(), rel=0.2)
    assert model.threshold == pytest.approx(y.mean(), rel=0.2)


def test_thinning_keeps_each_class_its_weight():
    random, n_rows = np.random.default_rng(0), 20_000
    labels, importance = (random.random(n_rows) < 0.01).astype(int), random.uniform(0.2, 1, n_rows)
    rows = Reservoir(np.zeros((n_rows, 1)), labels, np.ones(n_rows), np.zeros(n_rows), importance)
    rows = rows.thinned(1000, random)
    assert np.bincount(rows.labels) == pytest.approx([5000 - labels.sum(), labels.sum()], abs=1)
    assert np.bincount(rows.labels, rows.weights) == pytest.approx(np.bincount(labels), rel=0.03)


def test_when_labels_come_at_once_again_the_short_memory_answers():
    random = np.random.default_rng(0)
    y, X = np.repeat(random.random(300) < 0.5, 20), random.random((6000, 1))
    runner = start(Adaptive())
    runner.predict(X[:DELAY])
    result = runner.run(X, y)
    assert runner.learner.long is None
    assert np.mean(result.predictions[3000:] == y[3000:]) > 0.93
    assert set(np.diff(result.versions)) == {0, 1}


@pytest.mark.parametrize("first_label", [False, True])
def test_every_model_keeps_to_a_constraint_and_has_the_kept_rule(first_label, tmp_path):
    (X, y), kept = smooth(2000), "x3 > 1 AND x2 <= 0"
    y[0] = first_label
    classifier = AdaptiveRuleClassifier(
        monotonic_cst={"x0": 1, "x1": 1}, keep_rules=[kept], max_comparisons=8, random_state=0
    )
    for rows in np.split(np.arange(2000), [1, 9, 100, 600, 1100]):
        model = classifier.partial_fit(X[rows], y[rows], classes=[False, True]).model_
        assert model.terms[0].expression == parse_rule(kept)
        assert model.n_comparisons <= 8
        for step in np.eye(4)[:2]:
            assert (model.predict_proba(X + step) >= model.predict_proba(X))[:, -1].all()
        classifier.save_checkpoint(tmp_path / "state")
        assert StreamRunner.load(tmp_path / "state").setup == classifier._learner_setup()
    assert parse(str(model)).directions == model.directions == (("x0", 1), ("x1", 1))
    assert classifier.score(X, y) > 0.72


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"monotonic_cst": {"age": 1}}, "age"),
        ({"monotonic_cst": {"x0": 1}}, "needs two classes, and 2 is a third"),
        ({"keep_rules": ["age > 1"]}, "age"),
        ({"keep_rules": ["x0 > 1 AND x1 > 1"], "max_comparisons": 1}, "kept rules have 2"),
    ],
)
def test_constraints_that_cannot_be_kept_are_refused(settings, message):
    with pytest.raises(InputError, match=message):
        AdaptiveRuleClassifier(**settings).fit(np.eye(3), [0, 1, 2])


def test_the_lasting_model_does_not_follow_the_last_label_or_disturb_the_stream():
    random = np.random.default_rng(0)
    y = np.repeat(random.random(150) < 0.5, 40)
    table, labels = as_table(random.standard_normal((6000, 1)) + y[:, None]), as_labels(y)
    said, runner = play(start(Adaptive()), table, labels), start(Adaptive())
    play(runner, table.take(slice(4000)), labels.take(slice(4000)))
    lasting = runner.learner.lasting_model()
    assert np.mean(lasting.predict(table)[4000:] == y[4000:]) > 0.66  # the best is 0.69
    assert (
        play(runner, table.take(slice(4000, None)), labels.take(slice(4000, None))) == said[4000:]
    )


def test_it_starts_from_a_saved_card_and_leaves_it_on_evidence():
    X, y = smooth(6000)
    X[::10, 0] = 7
    saved = RuleClassifier(special={"x0": [7]}, random_state=0).fit(X, y).model_
    runner = start(Adaptive(), start_from=saved)
    np.testing.assert_allclose(runner.model.predict_proba(X), saved.predict_proba(X))
    assert runner.run(X[:200], y[:200]).predictions.tolist() == saved.predict(X[:200]).tolist()
    labels = as_labels(X[:, 3] > 0)
    assert is_right(play(runner, as_table(X), labels), labels)[1000:].mean() > 0.95


@pytest.mark.parametrize("delay", [0, DELAY])
def test_cards_are_fitted_on_one_thread_of_blas_as_more_would_round_otherwise(monkeypatch, delay):
    seen, begin = set(), Fitting.__init__

    def watched(*arguments):
        seen.add(min(p["num_threads"] for p in threadpool_info() if p["user_api"] == "blas"))
        begin(*arguments)

    monkeypatch.setattr(Fitting, "__init__", watched)
    with threadpool_limits(2):
        start(Adaptive(), delay=delay).run(*smooth(600))
    assert seen == {1}


def test_a_card_to_start_from_gives_way_when_it_lacks_a_rare_pattern():
    random = np.random.default_rng(0)
    X = random.random((12_000, 4))
    is_known, is_new = X[:, 0] > 0.98, X[:, 1] > 0.985
    y = random.random(len(X)) < np.select([is_known, is_new], [0.5, 0.2], 0.004)
    saved = RuleClassifier(random_state=0).fit(X[~is_new], y[~is_new]).model_
    risks = risks_of(start(Adaptive(), start_from=saved, delay=DELAY), X, y)
    assert np.median(risks[9000:][is_new[9000:]]) > 0.07


def test_a_card_to_start_from_still_says_a_class_that_has_had_no_label():
    X, y = smooth(600)
    saved = RuleClassifier(random_state=0).fit(X, y).model_
    runner, is_plain = start(Adaptive(), start_from=saved), ~saved.predict(X)
    runner.run(X[is_plain][:20], np.zeros(20, bool))
    assert runner.predict(X).tolist() == saved.predict(X).tolist()


@pytest.mark.parametrize(
    ("settings", "message"),
    [(Adaptive(max_comparisons=1), "only 1"), (Adaptive(monotonic_cst={"x1": 1}), "on .x1")],
)
def test_a_card_to_start_from_must_keep_to_the_settings(settings, message):
    X, y = smooth(1000)
    with pytest.raises(InputError, match=message):
        start(settings, start_from=RuleClassifier(random_state=0).fit(X, y).model_)


@pytest.mark.parametrize(("positive", "follows_the_data"), [("fraud", True), ("legit", False)])
def test_the_command_constrains_the_positive_class(call, positive, follows_the_data):
    X, y = smooth(600)
    lines = (
        f"{a},{b},{'fraud' if is_fraud else 'legit'}\n"
        for (a, b, *_), is_fraud in zip(X, y, strict=True)
    )
    Path("in.csv").write_text("a,b,label\n" + "".join(lines))
    call(f"stream in.csv --positive {positive} --increasing a --keep-rule b>1 --model m.json")
    model = load("m.json")
    assert model.terms[0].expression == parse_rule("b > 1")
    assert ("a" in model.features) == follows_the_data
