import numpy as np
import pytest
from sklearn.base import clone
from sklearn.datasets import load_iris
from sklearn.model_selection import GridSearchCV
from sklearn.tree import DecisionTreeClassifier

from evorules import TaguchiSearchCV

X, y = load_iris(return_X_y=True)
TREE = DecisionTreeClassifier(random_state=0)
GRID = {
    "max_depth": [1, 2, 4],
    "min_samples_leaf": np.array([1, 3, 5]),
    "criterion": ["gini", "entropy", "log_loss"],
    "class_weight": [None, "balanced", {0: 2, 1: 1, 2: 1}],
    "splitter": ["best"],
}


def test_it_tries_an_array_and_scores_each_row_as_a_grid_search_would():
    found = clone(TaguchiSearchCV(TREE, GRID, cv=3)).fit(X, y)
    tried = found.cv_results_["params"]
    assert found.array_ == "L9"
    assert len(tried) in (9, 10)
    twin = GridSearchCV(TREE, [{k: [v] for k, v in row.items()} for row in tried], cv=3).fit(X, y)
    assert (found.best_params_, found.best_score_) == (twin.best_params_, twin.best_score_)
    assert np.array_equal(found.predict(X), twin.predict(X))
    assert found.effects_["max_depth"]["rank"] == 1
    assert "splitter" not in found.effects_


def test_refit_names_the_metric_to_study():
    scoring = ["accuracy", "neg_log_loss"]
    found = TaguchiSearchCV(TREE, GRID, scoring=scoring, refit="neg_log_loss", cv=3).fit(X, y)
    assert (found.effects_["max_depth"]["mean_test_score"] < 0).all()
    with pytest.raises(ValueError, match="refit must name"):
        TaguchiSearchCV(TREE, GRID, scoring=scoring, refit=False, cv=3).fit(X, y)


@pytest.mark.filterwarnings("ignore")
def test_a_level_that_fails_is_not_chosen():
    grid = {"max_depth": [-1, 2], "min_samples_leaf": [1, 2], "criterion": ["gini", "entropy"]}
    assert TaguchiSearchCV(TREE, grid, cv=3).fit(X, y).best_params_["max_depth"] == 2
