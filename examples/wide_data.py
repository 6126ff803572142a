"""Find a short formula among 10,000 genes, estimate its accuracy, and see which genes recur.

The data is made up, with a signal in gene_0 to gene_4. For a file of your own:
`X, y = evorules.read_table("samples.csv")`. This needs pandas.
"""

from collections import Counter

import numpy as np
import pandas as pd
from sklearn.model_selection import StratifiedShuffleSplit, cross_validate

from evorules import FormulaClassifier

X = pd.DataFrame(np.random.default_rng(0).normal(size=(70, 10_000))).add_prefix("gene_")
y = np.repeat(["tumour", "normal"], [16, 54])
X.iloc[:16, :5] += 2

classifier = FormulaClassifier(max_features_used=12, random_state=0)
print(classifier.fit(X, y).model_)

# Among so many genes some fit any labels, so each split chooses its genes anew.
splits = StratifiedShuffleSplit(10, test_size=0.3, random_state=0)
runs = cross_validate(
    classifier, X, y, cv=splits, scoring="balanced_accuracy", return_estimator=True
)
scores = runs["test_score"]
print(f"\nHeld-out balanced accuracy: {scores.mean():.1%} (standard deviation {scores.std():.1%})")

print("\nThe genes that keep coming back:")
counts = Counter(gene for fitted in runs["estimator"] for gene in fitted.model_.features)
for gene, count in counts.most_common(7):
    print(f"  {gene:10} in {count} of {len(scores)} models")
