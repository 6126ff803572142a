"""The papers' statistical tests. SciPy's statistics take a second to import, so that waits."""

import itertools
import math
from collections.abc import Sequence

import numpy as np

from evorules._common.arrays import Floats
from evorules._evaluation.results import Anova, Pair

ALPHA = 0.05

# With fewer pairs than this, Wilcoxon's two-sided p cannot be below `ALPHA`.
LEAST_PAIRS = 6

# Scores that are equal as fractions can differ by this much as floats.
_ROUNDING = 1e-12


def wilcoxon_mark(first: Floats, second: Floats) -> tuple[str, float]:
    """+ where `first` is the higher on paired scores, − the lower, = if in doubt; and p."""
    from scipy import stats

    differences = np.round((first - second) / _ROUNDING)
    differences = differences[differences != 0]
    if not len(differences):
        return "=", 1.0
    p = float(stats.wilcoxon(differences).pvalue)
    signed_ranks = np.sign(differences) @ stats.rankdata(np.abs(differences))
    return "=" if p >= ALPHA else "+" if signed_ranks > 0 else "−", p


def permutation_p(score: float, shuffled: Floats) -> float:
    """How often shuffled labels score as well as the true ones, which count as one shuffling."""
    return float((1 + np.sum(shuffled >= score - _ROUNDING)) / (1 + len(shuffled)))


def anova(groups: Sequence[Floats]) -> Anova:
    """Compare the groups' means, all at once and in pairs. Some group must have two values."""
    from scipy import stats

    variance, degrees = _pooled_variance(groups)

    def compare(first: int, second: int) -> Pair:
        difference = float(groups[first].mean() - groups[second].mean())
        error = math.sqrt(variance * (1 / len(groups[first]) + 1 / len(groups[second])))
        t = _ratio(abs(difference), error)
        tukey_p = stats.studentized_range.sf(t * math.sqrt(2), len(groups), degrees)
        return Pair(first, second, difference, float(tukey_p), float(2 * stats.t.sf(t, degrees)))

    f, p = f_test(groups, replicates=groups)
    pairs = [compare(*pair) for pair in itertools.combinations(range(len(groups)), 2)]
    return Anova(f, p, len(groups) - 1, degrees, pairs)


def f_test(groups: Sequence[Floats], replicates: Sequence[Floats]) -> tuple[float, float]:
    """F and p for the spread of the groups' means, against the noise among replicates."""
    from scipy import stats

    variance, degrees = _pooled_variance(replicates)
    overall = np.concatenate(groups).mean()
    between = sum(len(group) * (group.mean() - overall) ** 2 for group in groups)
    f = _ratio(math.sqrt(between / (len(groups) - 1)), math.sqrt(variance)) ** 2
    return f, float(stats.f.sf(f, len(groups) - 1, degrees))


def _pooled_variance(groups: Sequence[Floats]) -> tuple[float, int]:
    degrees = sum(len(group) - 1 for group in groups)
    return float(sum(len(group) * group.var() for group in groups) / degrees), degrees


def _ratio(signal: float, noise: float) -> float:
    """Without noise any signal is certain, unless it is only rounding."""
    if max(signal, noise) < _ROUNDING:
        return 0.0
    return signal / noise if noise else math.inf
