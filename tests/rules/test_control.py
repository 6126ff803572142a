"""What an analyst can ask of a card: directions, special codes, kept rules and alternatives."""

import numpy as np
import pandas as pd
import pytest

import evorules
from evorules import FormulaClassifier, InputError, RuleClassifier
from evorules._data.tabulate import as_table
from evorules._model.directions import required_signs
from evorules._model.expressions import And, Comparison, InSet, Not, Or, Ramp, Xor
from evorules._model.syntax import parse_rule
from evorules._rules.tables.shapes import count_turns
from evorules._rules.tables.special_codes import recognised_codes


def applicants(n_rows, seed=0):
    """Risk waves with `wave`, is a U in `age`, and turns with `debt` according to `job`."""
    random = np.random.default_rng(seed)
    X = pd.DataFrame(random.uniform(0, 10, (n_rows, 3)).round(1), columns=["wave", "age", "debt"])
    X["job"] = random.choice(list("abcdef"), n_rows)
    score = 1.5 * np.sin(1.3 * X.wave) + 0.12 * (X.age - 4) ** 2 - 2
    score += np.where(X.job < "c", -0.4, 0.3) * (X.debt - 5)
    X.loc[random.random(n_rows) < 0.05, "debt"] = np.nan
    return X, np.where(random.random(n_rows) < 1 / (1 + np.exp(-score)), "bad", "good")


def fit(X, y, **parameters):
    return RuleClassifier(random_state=0, **parameters).fit(X, y)


@pytest.mark.parametrize("seed", range(6))
def test_a_direction_holds_for_every_input(seed):
    random = np.random.default_rng(seed)
    X, y = applicants([400, 4000][seed % 2], seed)
    directions = dict(zip(["wave", "age", "debt"], random.choice([-1, 1], 3).tolist(), strict=True))
    kept = ['NOT (age > 7 OR job = "a")'] if seed > 3 else None
    X.loc[:20, "age"] = -9  # it looks like a code, but must not become an exception
    rules = fit(X, y, monotonic_cst=directions, keep_rules=kept)
    assert set(rules.model_.features) & set(directions)
    assert dict(evorules.parse(str(rules.model_)).directions) == directions
    steps = np.concatenate([[-np.inf, -1e300], np.arange(-10, 11, 0.05).round(2), [1e300, np.inf]])
    others = applicants(30, seed + 100)[0].assign(job=random.choice([*"abcdef", None], 30))
    for name, direction in directions.items():
        rows = others.loc[others.index.repeat(len(steps))].assign(**{name: np.tile(steps, 30)})
        risks = rules.predict_proba(rows)[:, 1].reshape(30, -1)
        assert (direction * np.diff(risks) >= -1e-12).all()


def test_directions_may_come_in_order_as_in_scikit_learn():
    X, y = applicants(300)
    by_name = fit(X, y, monotonic_cst={"age": -1}).model_
    assert fit(X, y, monotonic_cst=np.array([0, -1, 0, 0])).model_ == by_name != fit(X, y).model_


@pytest.mark.parametrize(
    ("line", "signs"),
    [
        (Ramp("up", 0, 1), {1}),
        (Not(Comparison("down", "<=", 1.0)), {-1}),
        (And((Comparison("up", ">", 1.0), Comparison("down", "<", 1.0))), {1}),
        (Or((Comparison("up", ">", 1.0), Comparison("down", ">", 1.0))), {1, -1}),
        (Xor(Comparison("up", ">", 1.0), InSet("job", ("a", "b"))), {1, -1}),
        (Comparison("up", "=", 3.0), {1, -1}),
        (Comparison("up", "=", -9.0), set()),
    ],
)
def test_the_signs_that_a_line_needs(line, signs):
    assert required_signs(line, {"up": 1, "down": -1}, frozenset([("up", -9.0)])) == signs


def test_turns_are_counted_on_the_sum_of_a_columns_lines():
    ramp, step = Ramp("x", 0, 10), Comparison("x", ">", 2.0)
    assert count_turns([ramp, step], [1, 1]) == []
    assert count_turns([ramp, step], [1, -1]) == [2]
    assert count_turns([ramp, Comparison("x", "<=", 10.0)], [1, 1]) == [1]


def test_a_column_may_turn_once_but_never_zigzags():
    model = fit(*applicants(6000), max_comparisons=30).model_
    grid = np.arange(0, 10, 0.05)
    for name, most in {"age": 1, "wave": 1}.items():
        own = [t for t in model.terms if getattr(t.expression, "column", None) == name]
        turns = count_turns([t.expression for t in own], [t.points[0] for t in own])
        assert max(turns, default=0) <= most
    rows = pd.DataFrame({"wave": 1.0, "age": grid, "debt": 5.0, "job": "a"})
    risks = model.predict_proba(rows)[:, 0]
    assert risks[0] > 1.3 * risks[80] < risks[-1]


def coded(code):
    random = np.random.default_rng(0)
    months = np.where(random.random(4000) < 0.15, code, random.integers(0, 60, 4000))
    risks = np.where(months == code, 0.3, 0.9 - months / 70)
    return pd.DataFrame({"months": months}), random.random(4000) < risks


@pytest.mark.parametrize(("code", "special"), [(-7, None), (30, {"months": [30]})])
def test_a_special_code_has_a_line_of_its_own(code, special):
    model = fit(*coded(code), special=special).model_
    assert Comparison("months", "=", float(code)) in [term.expression for term in model.terms]
    assert model.columns[0].special == (code,)
    risks = model.predict_proba(pd.DataFrame({"months": [code, 0, 59]}))[:, 1]
    assert risks == pytest.approx([0.3, 0.9, 0.06], abs=0.07)


@pytest.mark.parametrize("special", [False, {"months": []}])
def test_recognising_codes_can_be_turned_off(special):
    assert not fit(*coded(-7), special=special).model_.special_codes


@pytest.mark.parametrize(
    ("values", "codes"),
    [
        ([-9, -8, -7, 0, 1, 5], (-9, -8, -7)),
        ([-999, 0.5, 1, 2], (-999,)),
        ([-1, 1, 2, 300], (-1,)),
        ([-1, 0, 1, 2], ()),
        ([-1, 1], ()),
        ([-9, -3, 0, 1, 2], ()),
    ],
)
def test_only_obvious_codes_are_recognised(values, codes):
    assert recognised_codes(as_table({"x": values * 10}), ()) == {"x": codes}


def test_kept_rules_stay_as_written_and_the_search_adds_to_them():
    X, y = applicants(1000)
    texts = ['age > 2 AND job = "c"', "wave > 99", "debt rises from 1 to 2"]
    model = fit(X, y, keep_rules=texts, max_comparisons=9).model_
    terms = {term.expression: term for term in model.terms}
    assert set(map(parse_rule, texts)) < set(terms)
    assert 4 < model.n_comparisons <= 9
    assert terms[parse_rule(texts[0])].support.covered == ((X.age > 2) & (X.job == "c")).sum()
    assert not any(terms[parse_rule(texts[1])].points)
    assert (evorules.parse(str(model)).predict(X) == model.predict(X)).all()


def test_alternatives_are_nearly_as_good_on_other_columns():
    X, y = applicants(4000)
    X["years"] = X.age + np.random.default_rng(0).normal(0, 0.15, len(X))
    rules = fit(X, y)
    others = rules.alternatives(X, y, 2)
    ages = [{"age", "years"} & set(model.features) for model in (rules.model_, *others)]
    assert any(len(its) == 1 and its != ages[0] for its in ages[1:])
    assert len({frozenset(m.features) for m in (rules.model_, *others)}) == 1 + len(others)
    for other in others:
        assert evorules.score(other, X, y)["auc"] > evorules.score(rules, X, y)["auc"] - 0.02


def test_class_weights_move_the_decision_and_not_the_risk():
    X, y = applicants(1000)
    plain, weighted = fit(X, y), fit(X, y, class_weight={"bad": 4})
    risks = plain.predict_proba(X)[:, 0]
    assert (weighted.predict_proba(X)[:, 0] == risks).all()
    assert weighted.model_.threshold == pytest.approx(0.2, abs=0.005)
    assert ((weighted.predict(X) == "bad") == (risks >= weighted.model_.threshold - 1e-9)).all()


@pytest.mark.parametrize("learner", [RuleClassifier, FormulaClassifier])
def test_a_threshold_is_a_risk_of_the_positive_class(learner):
    X, y = applicants(500)
    fitted = learner(positive="good", threshold=0.8, random_state=0).fit(X, y)
    assert (fitted.model_.positive, fitted.model_.threshold) == ("good", pytest.approx(0.8))
    assert ((fitted.predict(X) == "good") == (fitted.predict_proba(X)[:, 1] > 0.8)).all()


@pytest.mark.parametrize(
    ("parameters", "message"),
    [
        ({"monotonic_cst": {"aeg": 1}}, "did you mean 'age'"),
        ({"monotonic_cst": {"job": 1}}, "has categories"),
        ({"monotonic_cst": {"age": 2}}, "-1, 0 or 1"),
        ({"monotonic_cst": [1]}, "1 entries for 4 columns"),
        ({"special": {"job": [1]}}, "has categories"),
        ({"special": {"age": "7"}}, "must be a list"),
        ({"keep_rules": "age > 1"}, "must be a list"),
        ({"keep_rules": ["age >"]}, "expected a number"),
        ({"keep_rules": ["height > 1"]}, "no column 'height'"),
        ({"keep_rules": ['job = "z"']}, "no category 'z'"),
        ({"keep_rules": ['age = "a"']}, "has numbers"),
        ({"keep_rules": ["age > 2 AND age <= 1"]}, "says the same of every"),
        ({"keep_rules": ["age > 1 AND debt > 1"], "max_comparisons": 1}, "have 2 comparisons"),
        ({"keep_rules": ["age > 1 AND age < 5"], "monotonic_cst": {"age": 1}}, "breaks a monotone"),
        ({"positive": "ugly"}, "positive class 'ugly'"),
        ({"threshold": 1}, "between 0 and 1"),
    ],
)
def test_a_request_that_cannot_be_met_is_refused_with_its_cause(parameters, message):
    with pytest.raises(InputError, match=message):
        fit(*applicants(50), **parameters)


@pytest.mark.parametrize("given", [{"monotonic_cst": {"age": 1}}, {"threshold": 0.2}])
def test_what_needs_two_classes_says_so(given):
    X, _ = applicants(50)
    with pytest.raises(InputError, match="needs two classes, and there are 6"):
        fit(X, X.job, **given)


@pytest.mark.filterwarnings("error")
def test_a_direction_that_may_cost_its_column_gets_a_warning():
    random = np.random.default_rng(0)
    months = np.where(random.random(600) < 0.5, -7, random.integers(0, 60, 600))
    y = np.where(random.random(600) < np.where(months < 0, 0.05, 0.9 - months / 70), "bad", "good")
    X, special = pd.DataFrame({"months": months}), {"months": [-7]}
    with pytest.warns(UserWarning, match="--special months=-7"):
        fit(X, y, monotonic_cst={"months": 1})
    with pytest.warns(UserWarning, match="'bad' may only rise with 'months'.* clearly falls"):
        fit(X, y, monotonic_cst={"months": -1}, special=special, positive="bad")
    assert fit(X, y, monotonic_cst={"months": 1}, special=special).model_.features == ["months"]
