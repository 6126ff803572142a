"""Simplifying changes no row's value, and leaves nothing that a reader would strike out."""

import math

import numpy as np
import pytest

from evorules._model import simplify_rules
from evorules._model.evaluation import evaluate
from evorules._model.expressions import (
    Always,
    And,
    Arithmetic,
    Comparison,
    Condition,
    Constant,
    Feature,
    IfNegative,
    Missing,
    Not,
    Or,
    Xor,
    count_comparisons,
    count_nodes,
    walk,
)
from evorules._model.implication import has_unrelated_parts
from evorules._model.simplify import simplify
from evorules._model.spec import Term
from evorules._model.text import expression_text
from tests.model.generated import Generator, model_of

# Few columns and thresholds, so that most rules have something to simplify.
SMALL = {"numeric": ["x", "y"], "thresholds": [0.0, 1.0, 2.0]}
TABLE = Generator(0, **SMALL).table(Generator(0, **SMALL).rows(3000))

A, B, C = (Comparison(name, ">", 1.0) for name in "abc")
X, Y = Feature("x"), Feature("y")


def x(operator, value):
    return Comparison("x", operator, value)


def colour(operator, value):
    return Comparison("colour", operator, value)


def test_a_rule_keeps_its_truth_on_every_row_and_never_grows():
    for seed in range(600):
        rule = Generator(seed, **SMALL, rich=seed % 2).rule(2 + seed % 3)
        special = frozenset([("x", 1.0), ("x", 2.0)] if seed % 2 else [])
        simple = simplify(rule, special)
        assert np.array_equal(*(evaluate(each, TABLE, special) for each in (simple, rule))), seed
        assert count_comparisons(simple) <= count_comparisons(rule)
        assert simplify(simple, special) == simple
        nodes = list(walk(simple))
        assert all(isinstance(node.operand, Condition) for node in nodes if isinstance(node, Not))
        assert not any(isinstance(node, Always) for node in nodes[1:])


def test_the_shortcut_for_unrelated_comparisons_changes_no_result(monkeypatch):
    rules = [Generator(seed).rule(1 + seed % 2) for seed in range(1000)]
    quick = list(map(simplify_rules.simplify_rule, rules))
    assert sum(isinstance(rule, And | Or) and has_unrelated_parts(rule) for rule in quick) > 20
    monkeypatch.setattr(simplify_rules, "has_unrelated_parts", lambda rule: False)
    assert list(map(simplify_rules.simplify_rule, rules)) == quick


def test_a_formula_keeps_its_value_to_the_last_bit():
    for seed in range(400):
        formula = Generator(seed, **SMALL).formula(1 + seed % 4)
        simple = simplify(formula)
        assert np.array_equal(evaluate(simple, TABLE), evaluate(formula, TABLE)), seed
        assert count_nodes(simple) <= 2 * count_nodes(formula)


@pytest.mark.parametrize("weights", [[0, 1, -1, 2], [0.1, 0.2, -0.3]])
def test_merging_terms_changes_no_label(weights):
    for seed in range(60):
        generator = Generator(seed, **SMALL)
        rules = [generator.rule(1), generator.rule(1), Always(True)]
        rules.append(Not(rules[0]))
        start, *points = (tuple(generator.choices(weights, k=3)) for _ in range(7))
        terms = [Term(generator.choice(rules), each) for each in points]
        totals = np.tile(np.array(start, dtype=float), (len(TABLE), 1))
        for term in terms:
            totals += np.outer(evaluate(term.expression, TABLE), term.points)
        model = generator.build([0, 1, 2], start, terms)
        assert np.array_equal(model.predict(TABLE), totals.argmax(axis=1))


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        (Not(Not(A)), "a > 1"),
        (And((A, A, B)), "a > 1 AND b > 1"),
        (And((x(">", 1), x(">", 2))), "x > 2"),
        (Or((x(">", 1), x(">", 2))), "x > 1"),
        (And((x("<", 1), x(">", 2))), "never"),
        (Or((x("<=", 1), x(">", 1))), "x is present"),
        (Or((x("<=", 1), x(">", 1), Missing("x"))), "always"),
        (Not(x(">", 1)), "NOT (x > 1)"),  # unlike x <= 1, this is true where x is missing
        (And((x(">", 0), Not(x(">", 1)))), "x > 0 AND x <= 1"),
        (Xor(x(">", 0), x(">", 1)), "x > 0 AND x <= 1"),
        (Xor(A, Xor(B, A)), "b > 1"),
        (And((Xor(A, B), Or((Xor(A, Not(B)), C)))), "c > 1 AND (a > 1 XOR b > 1)"),
        (And((Xor(A, B), Or((And((A, B)), C)))), "c > 1 AND (a > 1 XOR b > 1)"),
        (And((Xor(A, B), Or((A, B)))), "a > 1 XOR b > 1"),
        (And((Xor(A, Or((B, C))), Xor(A, Not(Or((B, C)))))), "never"),
        (And((A, Not(x("!=", 1)))), "a > 1 AND (x = 1 OR x is missing)"),
        (Or((A, And((A, B)))), "a > 1"),
        (And((A, Or((Not(A), B)))), "a > 1 AND b > 1"),
        (Or((And((A, B)), And((A, C)))), "a > 1 AND (b > 1 OR c > 1)"),
        (And((colour("=", "red"), colour("!=", "blue"))), 'colour = "red"'),
        (And((colour("=", "red"), colour("=", "blue"))), "never"),
        (x("<=", math.inf), "x is present"),
        (x(">", math.nan), "never"),
        (Arithmetic("+", X, Arithmetic("-", Y, Y)), "x"),
        (Arithmetic("*", X, Arithmetic("/", Y, Constant(0.0))), "x"),
        (Arithmetic("+", X, Arithmetic("*", Constant(2.0), Constant(-3.0))), "x - 6"),
        (IfNegative(Arithmetic("*", X, X), X, Y), "y"),
        (IfNegative(X, IfNegative(X, Y, X), Y), "y"),
    ],
)
def test_what_is_struck_out(expression, text):
    assert expression_text(simplify(expression)) == text


def test_a_rule_and_its_negation_become_one_term_without_not():
    terms = [Term(Not(x(">", 1)), (0, 3)), Term(x(">", 1), (2, 0))]
    model = Generator(0, **SMALL).build(["no", "yes"], [0, 0], terms)
    assert str(model).splitlines()[:3] == ["IF x > 1", "THEN no", "ELSE yes"]


def test_a_dead_branch_takes_its_column_out_of_the_model():
    model = model_of(Or((x(">", 1), And((Comparison("y", ">", 0), x(">", 2))))))
    assert (model.features, model.n_comparisons, model.n_nodes) == (["x"], 1, 1)
