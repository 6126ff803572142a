"""The real tables, and the splits on which every learner meets them."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.model_selection import train_test_split

from benchmarks.data import DATA_DIR
from benchmarks.streams import features_and_labels

TWO_CLASSES = (
    *("adult", "compas", "german_credit", "heloc", "hmeq", "kr_vs_kp", "magic", "mammography"),
    *("sonar", "support2", "telco_churn", "tic_tac_toe"),
)
SEVERAL_CLASSES = ("car", "covertype", "pendigits", "vehicle")

TEST_SHARE = 0.3
SMALL_TABLE, SPLITS_OF_SMALL, SPLITS_OF_LARGE = 2500, 5, 2


class Split(NamedTuple):
    X: pd.DataFrame
    y: np.ndarray
    X_test: pd.DataFrame
    y_test: np.ndarray


def load(name: str) -> pd.DataFrame:
    path = DATA_DIR / "tables" / f"{name}.csv.gz"
    return pd.read_csv(path, keep_default_na=False, na_values=[""])


def splits(table: pd.DataFrame, count: int | None = None) -> Iterator[Split]:
    """Stratified. Classes are numbered from the commonest, so that of two the rarer is 1."""
    X, labels = features_and_labels(table)
    y = labels.value_counts().index.get_indexer(labels)
    for seed in range(count or (SPLITS_OF_SMALL if len(y) < SMALL_TABLE else SPLITS_OF_LARGE)):
        X_train, X_test, y_train, y_test = train_test_split(
            X, y, test_size=TEST_SHARE, stratify=y, random_state=seed
        )
        yield Split(X_train, y_train, X_test, y_test)
