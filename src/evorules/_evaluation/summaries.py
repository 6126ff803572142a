"""The results of `evaluate` and `tune` as tables of text, for the terminal and for reports."""

from collections.abc import Sequence
from itertools import islice

import numpy as np

from evorules._common.arrays import Floats
from evorules._evaluation.results import (
    Anova,
    Effects,
    Evaluation,
    MethodScores,
    Study,
    Tuning,
)
from evorules._evaluation.significance import ALPHA, LEAST_PAIRS, permutation_p, wilcoxon_mark
from evorules._evaluation.taguchi import setting_at
from evorules._report.grid import Format, Grid, p_value, percent, significant, spread

_FEATURES_SHOWN = 15


def wilcoxon_warning(n_splits: int) -> str:
    if n_splits < LEAST_PAIRS:
        return f"With fewer than {LEAST_PAIRS} splits, no difference can be significant."
    return "The splits share rows, so these tests overstate significance."


def metric_name(metric: str) -> str:
    return "AUC" if metric == "auc" else metric.replace("_", " ")


def evaluation_grids(evaluation: Evaluation) -> list[Grid]:
    features = [_features_grid(scores) for scores in evaluation.methods if scores.times_chosen]
    return score_grids(evaluation) + features


def score_grids(evaluation: Evaluation) -> list[Grid]:
    methods = evaluation.methods
    grids = [_scores_grid(evaluation), _recalls_grid(evaluation)]
    if len(methods) > 1:
        grids.append(_wilcoxon_grid(methods))
    if len(methods[0].shuffled):
        grids.append(_permutations_grid(methods))
    return grids


def _scores_grid(evaluation: Evaluation) -> Grid:
    return Grid(
        f"Scores on held-out rows, over {evaluation.scheme}",
        [
            "method",
            "balanced accuracy %",
            "best",
            "accuracy",
            "AUC",
            "features",
            "nodes",
            "seconds",
        ],
        [
            [
                scores.method,
                spread(scores.balanced_accuracy),
                percent(scores.balanced_accuracy.max()),
                percent(scores.accuracy.mean()),
                f"{scores.auc.mean():.3f}",
                f"{scores.n_features.mean():.1f}",
                f"{scores.n_nodes.mean():.1f}",
                significant(scores.seconds.mean()),
            ]
            for scores in evaluation.methods
        ],
        [
            "Balanced accuracy is the mean recall of the classes, ± its standard deviation; "
            f"guessing gets {percent(1 / len(evaluation.classes))}.",
            "Features, nodes and seconds are the means for one model.",
        ],
    )


def _recalls_grid(evaluation: Evaluation) -> Grid:
    recalls = np.array([scores.recalls.mean(axis=0) for scores in evaluation.methods]).T
    by_class = zip(evaluation.classes, evaluation.class_counts, recalls, strict=True)
    return Grid(
        "Recall: how many of each class's rows were predicted right, in %",
        ["class", "rows", *(scores.method for scores in evaluation.methods)],
        [[str(label), f"{count:,}", *map(percent, row)] for label, count, row in by_class],
    )


def _wilcoxon_grid(methods: Sequence[MethodScores]) -> Grid:
    first, *others = methods
    rows = []
    for other in others:
        mark, p = wilcoxon_mark(first.balanced_accuracy, other.balanced_accuracy)
        lead = first.balanced_accuracy.mean() - other.balanced_accuracy.mean()
        rows.append([other.method, f"{100 * lead:+.1f}", p_value(p), mark])
    return Grid(
        f"Wilcoxon signed-rank tests of {first.method} on the same splits",
        ["against", "lead", "p", "mark"],
        rows,
        [
            f"+ {first.method} is better, − it is worse, = no clear difference (p ≥ {ALPHA}).",
            wilcoxon_warning(len(first.balanced_accuracy)),
        ],
    )


def _permutations_grid(methods: Sequence[MethodScores]) -> Grid:
    n = len(methods[0].shuffled)
    return Grid(
        f"Mean balanced accuracy against {n:,} shufflings of the labels, in %",
        ["method", "true labels", "shuffled", "best shuffled", "p"],
        [
            [
                scores.method,
                percent(scores.balanced_accuracy.mean()),
                spread(scores.shuffled),
                percent(scores.shuffled.max()),
                p_value(permutation_p(scores.balanced_accuracy.mean(), scores.shuffled)),
            ]
            for scores in methods
        ],
        [f"With this many shufflings, p cannot be below {1 / (n + 1):.2g}."],
    )


def _features_grid(scores: MethodScores) -> Grid:
    n_models, n_more = len(scores.seconds), len(scores.times_chosen) - _FEATURES_SHOWN
    commonest = islice(scores.times_chosen.items(), _FEATURES_SHOWN)
    return Grid(
        f"Features that {scores.method} chose most often",
        ["feature", "models"],
        [[feature, f"{count} of {n_models}"] for feature, count in commonest],
        [f"And {n_more:,} more; --json lists them all."] if n_more > 0 else [],
    )


def tuning_grids(tuning: Tuning) -> list[Grid]:
    show = (lambda auc: f"{auc:.3f}") if tuning.metric == "auc" else lambda score: percent(score, 2)
    response = metric_name(tuning.metric) + ("" if tuning.metric == "auc" else " %")
    title = f"Trials of {tuning.method} ({tuning.array})"
    confirmation = Grid(
        f"Confirmation on {tuning.confirmed_on}",
        ["setting", response],
        [
            ["best found", spread(tuning.best_scores, show)],
            ["untuned", spread(tuning.starting_scores, show)],
        ],
        [
            tuning_verdict(tuning),
            "The runs are new but the file is not, so only new data can rule out a fit to it.",
            *(
                f"The untuned has {name}={value}, since the default is too large for this data."
                for name, value in tuning.untuned.items()
            ),
        ],
    )
    return [*study_grids(tuning.study, title, response, show), confirmation]


def tuning_verdict(tuning: Tuning) -> str:
    if len(tuning.best_scores) < LEAST_PAIRS:
        return f"Testing the best found against the untuned takes at least {LEAST_PAIRS} runs."
    mark, p = wilcoxon_mark(tuning.best_scores, tuning.starting_scores)
    verdict = {"+": "better than", "=": "not clearly different from", "−": "worse than"}[mark]
    return f"The best found is {verdict} the untuned (Wilcoxon p {p_value(p)})."


def study_grids(
    study: Study, title: str = "Trials", response: str = "response", show: Format = "{:.4g}".format
) -> list[Grid]:
    grids = [
        _trials_grid(study, title, response, show),
        effects_grid(f"Mean {response} at each level", study.means, show, study.factor_p),
    ]
    if study.signal_to_noise:
        title = "Signal-to-noise ratio in dB; larger is better and steadier"
        grids.append(effects_grid(title, study.signal_to_noise, "{:.3f}".format))
    if study.times:
        grids.append(effects_grid("Seconds for one trial", study.times, significant))
    return grids


def effects_grid(title: str, effects: Effects, show: Format, p: Floats | None = None) -> Grid:
    """A response table: a column for each factor, with its levels' means, Delta and Rank."""
    by_factor = list(zip(effects.factors, effects.means, strict=True))
    rows = [
        [
            str(level + 1),
            *(
                f"{factor.levels[level]}: {show(means[level])}" if level < len(means) else ""
                for factor, means in by_factor
            ),
        ]
        for level in range(max(map(len, effects.means)))
    ]
    rows += [["Delta", *map(show, effects.deltas)], ["Rank", *map(str, effects.ranks)]]
    notes = []
    if p is not None:
        rows.append(["p", *map(p_value, p)])
        notes.append("Delta is the range of a factor's means, and p tests it against the noise.")
    return Grid(title, ["level", *(factor.name for factor in effects.factors)], rows, notes)


def _trials_grid(study: Study, title: str, response: str, show: Format) -> Grid:
    header = ["row", *(factor.name for factor in study.factors), response]
    rows = [
        [str(number), *map(str, setting_at(study.factors, levels).values()), spread(scores, show)]
        for number, (levels, scores) in enumerate(
            zip(study.design, study.responses, strict=True), 1
        )
    ]
    if study.anova is None:
        return Grid(title, header, rows, ["Each row has one result, so nothing can be tested."])
    rows[study.best_row] += ["best", "best"]
    for pair in study.anova.pairs:
        if study.best_row in (pair.first, pair.second):
            other = pair.first + pair.second - study.best_row
            rows[other] += [p_value(pair.tukey_p), p_value(pair.fisher_p)]
    notes = [
        f"One-way ANOVA of the rows: {describe_anova(study.anova)}.",
        "Tukey and Fisher give p against the best row; Tukey's allows for the many comparisons.",
    ]
    return Grid(title, [*header, "Tukey", "Fisher"], rows, notes)


def describe_anova(anova: Anova) -> str:
    degrees = f"{anova.degrees_between}, {anova.degrees_within}"
    return f"F({degrees}) = {anova.f:.2f}, p {p_value(anova.p)}"
