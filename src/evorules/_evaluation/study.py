"""An analysed design as data, text and pictures, and the analysis of trials run elsewhere."""

from collections.abc import Mapping
from dataclasses import asdict, dataclass
from typing import Any

import numpy as np

from evorules._common.arrays import Floats, Ints
from evorules._common.errors import InputError
from evorules._data.table import Table
from evorules._evaluation.taguchi import Effects, Factor, Study, analyse, setting_at
from evorules._model.notation import printable
from evorules._report.charts.scores import main_effects
from evorules._report.grid import Format, Grid, p_value, paragraphs, significant, spread
from evorules._report.page import Page, Picture, Section
from evorules._report.result import Result

# Every pair of settings is compared, and Tukey's distribution is slow to compute.
_MOST_SETTINGS = 100


def analyse_trials(trials: Table, response: str | None, smaller_is_better: bool) -> "Analysis":
    """One row a trial. `response` is by default the last column, and rows alike are replicates."""
    names = list(trials.names)
    response = response or next(reversed(names), "")
    if len(names) < 2 or response not in names:
        raise InputError("the trials need a column for each factor, and one of results")
    if trials.is_categorical[names.index(response)]:
        raise InputError(f"the results, in column {response!r}, must be numbers")
    for trial, column in np.argwhere(~np.isfinite(trials.values))[:1]:
        raise InputError(f"trial {trial + 1} has no value in {names[column]!r}")
    columns = trials.to_dict()
    results = np.array(columns.pop(response))
    factors, levels = zip(*(_factor(*column) for column in columns.items()), strict=True)
    design, row_of = np.unique(np.column_stack(levels), axis=0, return_inverse=True)
    if len(design) > _MOST_SETTINGS:
        raise InputError(
            f"{len(design):,} different settings are more than the limit of {_MOST_SETTINGS}; "
            "leave out a column that is not a factor (--ignore)"
        )
    responses = [results[row_of.ravel() == row] for row in range(len(design))]
    return Analysis(analyse(factors, design, responses, smaller_is_better=smaller_is_better))


def _factor(name: str, values: list[Any]) -> tuple[Factor, Ints]:
    """A column's distinct values in ascending order, and each trial's place among them."""
    places = {level: place for place, level in enumerate(sorted(set(values)))}
    if len(places) < 2:
        raise InputError(f"column {name!r} never varies; leave it out (--ignore)")
    levels = (int(at) if isinstance(at, float) and at.is_integer() else at for at in places)
    return Factor(name, tuple(levels)), np.array([places[value] for value in values])


@dataclass(frozen=True, eq=False, repr=False)
class Analysis(Result):
    _study: Study

    def _summary(self) -> dict[str, Any]:
        return study_summary(self._study)

    def __str__(self) -> str:
        best = printable(f"Best level of each factor: {setting_text(self['best'])}")
        return paragraphs([*study_grids(self._study), best])

    def _page(self, source: str) -> Page:
        study = self._study
        return Page(
            f"The trials in {source}",
            what_was_tried(study),
            strongest_factor(study),
            [
                Section("The best level of each factor", [setting_grid(self["best"])]),
                Section("Which settings matter", effects_pictures(study, "response", False)),
                Section("The trials in figures", study_grids(study)),
            ],
        )


def study_summary(study: Study) -> dict[str, Any]:
    """Rows are counted from 0 in `anova.pairs`."""
    names = [factor.name for factor in study.factors]
    p_values = None if study.factor_p is None else study.factor_p.tolist()
    return {
        "factors": {factor.name: list(factor.levels) for factor in study.factors},
        "trials": [
            {"setting": setting_at(study.factors, levels), "responses": responses.tolist()}
            for levels, responses in zip(study.design, study.responses, strict=True)
        ],
        "means": _effects_summary(study.means),
        "signal_to_noise": study.signal_to_noise and _effects_summary(study.signal_to_noise),
        "seconds": study.times and _effects_summary(study.times),
        "anova": study.anova and asdict(study.anova),
        "factor_p": p_values and dict(zip(names, p_values, strict=True)),
        "best": setting_at(study.factors, study.best),
    }


def _effects_summary(effects: Effects) -> dict[str, Any]:
    columns = effects.factors, effects.means, effects.deltas.tolist(), effects.ranks.tolist()
    return {
        factor.name: {"levels": means.tolist(), "delta": delta, "rank": rank}
        for factor, means, delta, rank in zip(*columns, strict=True)
    }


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
        f"One-way ANOVA of the rows: {study.anova}.",
        "Tukey and Fisher give p against the best row; Tukey's allows for the many comparisons.",
    ]
    return Grid(title, [*header, "Tukey", "Fisher"], rows, notes)


def effects_pictures(study: Study, response: str, is_fraction: bool) -> list[Picture]:
    """The main effects on the mean, the signal-to-noise ratio and the time, if each is known."""
    kinds = [
        (
            study.means,
            f"mean {response}",
            "Each dot is the mean of the trials that had that level, and the dashed line is the "
            "mean of the dots. The steeper a line, the more its setting matters.",
        ),
        (
            study.signal_to_noise,
            "signal-to-noise ratio, dB",
            "Higher means results that are both better and steadier from run to run.",
        ),
        (study.times, "seconds", "The processor time that one trial took."),
    ]
    levels = {factor.name: factor.levels for factor in study.factors}
    return [
        Picture(
            f"Main effects: {name}",
            caption,
            main_effects(levels, effects.means, name, is_fraction and effects is study.means),
        )
        for effects, name, caption in kinds
        if effects
    ]


def what_was_tried(study: Study) -> str:
    return (
        f"{len(study.design):,} combinations of settings were tried, "
        f"in {sum(map(len, study.responses)):,} trials."
    )


def strongest_factor(study: Study) -> list[tuple[str, str]]:
    name = study.factors[int(study.means.deltas.argmax())].name
    return [(name, "has the largest effect")] if len(study.factors) > 1 else []


def setting_grid(setting: Mapping[str, object]) -> Grid:
    return Grid("", ["setting", "value"], [[name, str(value)] for name, value in setting.items()])


def setting_text(setting: Mapping[str, object]) -> str:
    return ", ".join(f"{name}={value}" for name, value in setting.items())
