"""The six classes with settings that fit in milliseconds, and small tables for them."""

import numpy as np
import pandas as pd
import pytest

import evorules

QUICK_SETTINGS = {
    "AdaptiveRuleClassifier": {},
    "IncrementalGEPClassifier": {"chunk_size": 100, "base_rules": 5, "generations": 30},
    "RuleClassifier": {"max_comparisons": 5},
    "FormulaClassifier": {},
    "GPClassifier": {"population_size": 200, "generations": 15, "max_depth": 5},
    "TreeReuseClassifier": {"population_size": 100, "generations": 10, "feature_sets": 2},
}
NAMES = list(QUICK_SETTINGS)
STREAM_NAMES, BATCH_NAMES = NAMES[:2], NAMES[2:]
WEIGHTED_NAMES = NAMES[:4]


def quick(name, **changes):
    return getattr(evorules, name)(**{"random_state": 0, **QUICK_SETTINGS[name], **changes})


@pytest.fixture(params=NAMES)
def estimator(request):
    return quick(request.param)


@pytest.fixture(params=STREAM_NAMES)
def stream_estimator(request):
    return quick(request.param)


@pytest.fixture(params=BATCH_NAMES)
def batch_estimator(request):
    return quick(request.param)


def numbers(n_rows=300, n_classes=2, seed=0):
    """Four columns, and classes that the first columns tell apart."""
    random = np.random.default_rng(seed)
    X, y = random.normal(size=(n_rows, 4)).round(2), random.integers(n_classes, size=n_rows)
    X[np.arange(n_rows), y] += 4
    return X, y


def customers(n_rows=400, seed=0):
    """A frame with every kind of column and gaps. Customers on the basic plan leave."""
    random = np.random.default_rng(seed)
    plan = random.choice(["basic", "plus", "pro"], n_rows)
    frame = pd.DataFrame(
        {
            "age": np.where(random.random(n_rows) < 0.1, np.nan, random.integers(18, 80, n_rows)),
            "plan": plan,
            "region": pd.Categorical(random.choice(["north", "south", None], n_rows)),
            "calls": pd.array(random.choice([0, 1, 2, None], n_rows), dtype="Int64"),
            "has_app": random.random(n_rows) < 0.5,
        }
    )
    return frame, pd.Series(np.where(plan == "basic", "leaves", "stays"), name="outcome")


def dict_rows(X):
    return [{f"x{i}": value for i, value in enumerate(row)} for row in X.tolist()]
