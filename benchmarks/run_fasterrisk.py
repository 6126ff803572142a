"""`run_fasterrisk.py GIVEN.npz RISKS.npy`, for a Python that has FasterRisk's own packages."""

import sys

import numpy as np
from fasterrisk.fasterrisk import RiskScoreClassifier, RiskScoreOptimizer

given = np.load(sys.argv[1])
# The beam is narrowed from 10 and the pool of near-best models from 50, to take seconds.
search = RiskScoreOptimizer(
    given["X"],
    2.0 * given["y"] - 1,
    k=15,
    parent_size=3,
    child_size=3,
    select_top_m=5,
    maxAttempts=5,
)
search.optimize()
np.save(sys.argv[2], RiskScoreClassifier(*search.get_models(0)).predict_prob(given["X_test"]))
