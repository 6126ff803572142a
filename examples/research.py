"""Run both papers' methods, swap a part of each, and look inside a run.

`evorules reproduce` rebuilds the papers' own tables. This needs the `river` extra.
"""

import numpy as np
from river import drift
from sklearn.datasets import load_breast_cancer
from sklearn.metrics import balanced_accuracy_score
from sklearn.model_selection import train_test_split

from evorules import GPClassifier, IncrementalGEPClassifier, TreeReuseClassifier


def separation(is_minority, outputs, weights):
    """The gap between the classes' mean outputs, in standard deviations."""
    gap = outputs[is_minority].mean() - outputs[~is_minority].mean()
    return gap / (outputs.std() + 1e-9)


print("Tree GP (2019), balanced accuracy on held-out rows")
X, y = load_breast_cancer(return_X_y=True)
X_train, X_test, y_train, y_test = train_test_split(X, y, stratify=y, random_state=0)
trees = {
    "GP_Corr_Min": GPClassifier(),
    "own fitness": GPClassifier(fitness=separation, population_size=200, generations=15),
    "GP_New": TreeReuseClassifier(),
}
for name, classifier in trees.items():
    classifier.set_params(random_state=0).fit(X_train, y_train)
    score = balanced_accuracy_score(y_test, classifier.predict(X_test))
    print(f"  {name:12} {score:.1%}, {classifier.model_.n_nodes} nodes")

print("\nThe run of GP_Corr_Min")
for record in trees["GP_Corr_Min"].history_[::10]:
    print(f"  generation {record['generation']:2}: best fitness {record['best_fitness']:.3f}")

print("\nIncremental GEP (2018), test-then-train accuracy on a stream with one drift")
X = np.random.default_rng(0).random((4000, 4))
y = np.where(np.arange(4000) < 2000, X[:, 0] + X[:, 1] > 1, X[:, 2] > 0.5)
streams = {name: {"variant": name} for name in ("inc-gep1", "inc-gep2", "inc-gep3")}
streams["ADWIN"] = {"detector": drift.ADWIN()}
for name, parameters in streams.items():
    classifier = IncrementalGEPClassifier(chunk_size=200, base_rules=8, random_state=0)
    is_right = classifier.set_params(**parameters).test_then_train(X, y) == y
    print(f"  {name:12} {is_right[400:].mean():.1%}")  # the first two chunks only train
