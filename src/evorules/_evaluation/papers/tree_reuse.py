"""The 2019 paper's Table 3: tree reuse against three kinds of standard genetic programming."""

from collections.abc import Callable, Mapping

import numpy as np

from evorules._evaluation.data import Data
from evorules._evaluation.evaluation import MethodScores, compare
from evorules._evaluation.papers import published
from evorules._evaluation.papers.findings import (
    Claim,
    Findings,
    measured_spread,
    printed_spread,
    reaches,
    true_of,
)
from evorules._evaluation.papers.published import GP_METHODS
from evorules._evaluation.runner import TrialRunner
from evorules._evaluation.significance import LEAST_PAIRS, wilcoxon_caveat, wilcoxon_mark
from evorules._evaluation.splits import Scheme
from evorules._methods import BATCH_METHODS, Method
from evorules._report.grid import Grid, percent, significant

NEW = "gp-new"
OURS = "formula"

# One data set's results for each method.
Scores = Mapping[str, MethodScores]


def compare_methods(
    tables: Mapping[str, Data], runner: TrialRunner, n_runs: int, seed: int
) -> Findings:
    methods = [Method(name, BATCH_METHODS[name]) for name in (*GP_METHODS, OURS)]
    results = {}
    for number, (name, data) in enumerate(tables.items(), 1):
        what = f"Wide table {number} of {len(tables)}, {name}"
        found = compare(data, methods, runner, Scheme(), n_runs, seed=seed, what=what)
        results[name] = {scores.method: scores for scores in found}
    return Findings([_table_3(results, n_runs)], _claims(results, n_runs))


def _mark(scores: Scores, method: str) -> str:
    if method == NEW:
        return ""
    return wilcoxon_mark(scores[NEW].balanced_accuracy, scores[method].balanced_accuracy)[0]


def _table_3(results: Mapping[str, Scores], n_runs: int) -> Grid:
    rows = []
    for name, scores in results.items():
        printed = {
            method: [printed_spread(mean, deviation), f"{best:.2f}", mark, f"{seconds:,.0f}"]
            for method, (best, mean, deviation, mark, seconds) in zip(
                GP_METHODS, published.WIDE_RESULTS[name], strict=True
            )
        }
        for method, found in scores.items():
            here = [
                measured_spread(found.balanced_accuracy),
                percent(found.balanced_accuracy.max(), 2),
                _mark(scores, method),
                significant(found.mean("seconds")),
            ]
            pairs = zip(printed.get(method, [""] * len(here)), here, strict=True)
            rows.append([name, method, *(cell for pair in pairs for cell in pair)])
    measures = ("mean", "best", "mark", "seconds")
    return Grid(
        f"2019, Table 3: balanced accuracy in %, over {Scheme().describe(n_runs)}",
        ["table", "method", *(cell for name in measures for cell in (f"{name} paper", "here"))],
        rows,
        [
            f"Wilcoxon marks: + {NEW} is better, − it is worse, = no clear difference.",
            wilcoxon_caveat(n_runs),
            f"{OURS} is our default.",
        ],
    )


def _claims(results: Mapping[str, Scores], n_runs: int) -> list[Claim]:
    def claim(statement: str, test: Callable[[Scores], object], share: float = 1.0) -> Claim:
        verdicts = {name: bool(test(scores)) for name, scores in results.items()}
        return true_of(f"2019: {NEW} {statement}", verdicts, share)

    def mean(scores: Scores, method: str) -> float:
        return float(scores[method].balanced_accuracy.mean())

    def is_least(measure: Callable[[MethodScores], float]) -> Callable[[Scores], bool]:
        return lambda scores: min(GP_METHODS, key=lambda name: measure(scores[name])) == NEW

    significance = claim(
        "is significantly better than gp-acc and gp-ave on every table",
        lambda scores: _mark(scores, "gp-acc") == _mark(scores, "gp-ave") == "+",
    )
    if n_runs < LEAST_PAIRS:
        significance = Claim(significance.statement, None, f"{n_runs} splits are too few")
    return [
        reaches(
            f"2019: {NEW} reaches the balanced accuracies of Table 3",
            np.array([published.WIDE_RESULTS[name][-1][1] for name in results]),
            np.array([mean(scores, NEW) for scores in results.values()]),
        ),
        significance,
        claim(
            "has a higher mean than gp-corr-min on four tables in five",
            lambda scores: mean(scores, NEW) > mean(scores, "gp-corr-min"),
            share=0.8,
        ),
        claim("varies least on every table", is_least(lambda found: found.balanced_accuracy.std())),
        claim("trains fastest on every table", is_least(lambda found: found.mean("seconds"))),
    ]
