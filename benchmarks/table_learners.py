"""`RuleClassifier` and its peers, all aiming at balanced accuracy within the same size."""

import warnings
from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from imblearn.under_sampling import RandomUnderSampler
from imodels import FIGSClassifier
from lightgbm import LGBMClassifier
from sklearn.tree import DecisionTreeClassifier
from wittgenstein import RIPPER

from evorules import RuleClassifier

# wittgenstein sets off a pandas deprecation warning in every fit.
warnings.filterwarnings("ignore", module="wittgenstein")

MOST_COMPARISONS = 15

Frames = tuple[pd.DataFrame, pd.DataFrame]


class Learner(NamedTuple):
    """`prepare` turns the training and test rows into what the learner takes, and is not timed.

    `balance` does for a learner without class weights what those would do.
    """

    package: str
    new: Callable[[], Any]
    comparisons: Callable[[Any], int]
    prepare: Callable[[pd.DataFrame, pd.DataFrame], tuple] = lambda *frames: frames
    balance: Callable[[Any, np.ndarray], tuple] = lambda *data: data

    def fit(self, X: Any, y: np.ndarray) -> Any:
        model = self.new()
        model.fit(*self.balance(X, y))
        return model


def _filled(train: pd.DataFrame, test: pd.DataFrame) -> Frames:
    """Gaps get the training rows' median, or a category of their own."""
    fillers = dict.fromkeys(train.columns, "missing") | train.median(numeric_only=True).to_dict()
    gaps = {name: fillers[name] for name in train.columns[train.isna().any() | test.isna().any()]}
    return train.fillna(gaps), test.fillna(gaps)


def _one_hot(train: pd.DataFrame, test: pd.DataFrame) -> tuple[np.ndarray, np.ndarray]:
    train, test = map(pd.get_dummies, (train, test))
    return train.to_numpy(float), test.reindex(columns=train.columns, fill_value=0).to_numpy(float)


def _with_categories(*frames: pd.DataFrame) -> tuple[pd.DataFrame, ...]:
    """Columns are numbered, since LightGBM refuses some characters in their names."""
    kinds = dict.fromkeys(frames[0].select_dtypes(exclude="number").columns, "category")
    return tuple(frame.astype(kinds).set_axis(range(frame.shape[1]), axis=1) for frame in frames)


def _undersampled(X: pd.DataFrame, y: np.ndarray) -> tuple[pd.DataFrame, np.ndarray]:
    rows, y = RandomUnderSampler(random_state=0).fit_resample(np.arange(len(y))[:, None], y)
    return X.iloc[rows[:, 0]].reset_index(drop=True), y


_BALANCED = {"class_weight": "balanced", "random_state": 0}

OURS = Learner(
    "evorules",
    lambda: RuleClassifier(max_comparisons=MOST_COMPARISONS, **_BALANCED),
    lambda model: model.model_.n_comparisons,
)
PEERS = {
    "CART": Learner(
        "scikit-learn",
        lambda: DecisionTreeClassifier(max_leaf_nodes=MOST_COMPARISONS + 1, **_BALANCED),
        lambda model: int(model.get_n_leaves()) - 1,
        _one_hot,
    ),
    "RIPPER": Learner(
        "wittgenstein",
        # With its default of ten bins a number, so few conditions would cover few rows.
        lambda: RIPPER(max_total_conds=MOST_COMPARISONS, n_discretize_bins=3, random_state=0),
        lambda model: model.ruleset_.count_conds(),
        _filled,
        _undersampled,
    ),
    "FIGS": Learner(
        "imodels",
        lambda: FIGSClassifier(max_rules=MOST_COMPARISONS, **_BALANCED),
        lambda model: model.complexity_,
        lambda *frames: _one_hot(*_filled(*frames)),
    ),
    "LightGBM": Learner(
        "lightgbm",
        lambda: LGBMClassifier(n_jobs=1, verbose=-1, **_BALANCED),
        lambda model: sum(t["num_leaves"] - 1 for t in model.booster_.dump_model()["tree_info"]),
        _with_categories,
    ),
}
