"""The reports of `tune` and `reproduce`."""

from collections import Counter
from collections.abc import Mapping
from dataclasses import replace

from evorules._evaluation.papers.designs import printed_sea_study
from evorules._evaluation.results import Reproduction, Study, Tuning
from evorules._evaluation.summaries import metric_name, study_grids, tuning_grids, tuning_verdict
from evorules._evaluation.taguchi import setting_at
from evorules._report.charts.scores import main_effects, scores_by_split
from evorules._report.grid import Grid
from evorules._report.page import Block, Listing, Page, Picture, Section


def tuning_page(source: str, tuning: Tuning, command: str) -> Page:
    metric = metric_name(tuning.metric)
    *tables, confirmation = tuning_grids(tuning)
    confirmed = {"best found": tuning.best_scores, "untuned": tuning.starting_scores}
    dots = Picture(
        "The best setting against the untuned one",
        "Each dot is one trial, and the bar is their mean.",
        scores_by_split(confirmed, metric),
    )
    return Page(
        f"Tuning the {tuning.method} method on {source}",
        f"{_tried(tuning.study)} The best was then checked on {tuning.confirmed_on}. "
        f"{tuning_verdict(tuning)}",
        [
            *((f"{each.mean():.1%}", f"{metric}, {name}") for name, each in confirmed.items()),
            *_strongest(tuning.study),
        ],
        [
            Section("The best setting", [_setting(tuning.best), Listing(command, "To use it")]),
            Section(
                "Which settings matter", effects_pictures(tuning.study, metric, is_fraction=True)
            ),
            Section("Confirmation", [dots, confirmation]),
            Section("The trials in figures", tables),
        ],
    )


def responses_page(source: str, study: Study) -> Page:
    return Page(
        f"The trials in {source}",
        _tried(study),
        _strongest(study),
        [
            Section(
                "The best level of each factor", [_setting(setting_at(study.factors, study.best))]
            ),
            Section(
                "Which settings matter", effects_pictures(study, "response", is_fraction=False)
            ),
            Section("The trials in figures", study_grids(study)),
        ],
    )


def reproduction_page(result: Reproduction, is_quick: bool) -> Page:
    lead = (
        "The experiments of Jędrzejowicz and Jędrzejowicz (2018) on streams, and of Pei, Xue, "
        "Shang and Zhang (2019) on gene expression, were run again. Each published figure, headed "
        "“paper”, stands beside the one measured, headed “here”."
    )
    if is_quick:
        lead += " This was a quick run, with too few repeats to trust its verdicts."
    if result.skipped:
        lead += " Some data was left out, as listed below the claims, which are judged on the rest."
    verdicts = Counter(claim.holds for claim in result.claims)
    names = {True: "claims hold", False: "claims fail", None: "could not be tested"}
    claims = Grid(
        "What the papers say, and what was found",
        ["verdict", "claim", "evidence"],
        [[claim.verdict, claim.statement, claim.evidence] for claim in result.claims],
        [f"Left out: {reason}." for reason in result.skipped],
    )

    def tables(year: str) -> list[Block]:
        return [table for table in result.tables if table.title.startswith(year)]

    return Page(
        "The two papers, rebuilt",
        lead,
        [(str(verdicts[holds]), name) for holds, name in names.items() if holds in verdicts],
        [
            Section("Claims", [claims]),
            Section("2018: incremental gene expression programming", tables("2018")),
            Section("2018: Figures 3 and 4", _figures(result.sea_study)),
            Section("2019: reuse of program trees", tables("2019")),
        ],
    )


def _figures(sea: Study | None) -> list[Picture]:
    if sea is None:
        return []
    means, *_, times = effects_pictures(sea, "accuracy", is_fraction=True)
    paper = effects_pictures(printed_sea_study(), "accuracy", is_fraction=True)[0]
    return [
        replace(means, title="Figure 3, here: main effects on Inc-GEP2's accuracy on sea"),
        replace(
            paper,
            title="Figure 3, from the paper's own runs",
            caption="Computed from its Table 5, since the means that it prints do not fit them.",
        ),
        replace(times, title="Figure 4, here: main effects on time"),
    ]


def _tried(study: Study) -> str:
    return (
        f"{len(study.design):,} combinations of settings were tried, "
        f"in {sum(map(len, study.responses)):,} trials."
    )


def _strongest(study: Study) -> list[tuple[str, str]]:
    name = study.factors[int(study.means.deltas.argmax())].name
    return [(name, "has the largest effect")] if len(study.factors) > 1 else []


def _setting(setting: Mapping[str, object]) -> Grid:
    return Grid("", ["setting", "value"], [[name, str(value)] for name, value in setting.items()])


def effects_pictures(study: Study, response: str, *, is_fraction: bool) -> list[Picture]:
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
    return [
        Picture(
            f"Main effects: {name}",
            caption,
            main_effects(
                {f.name: f.levels for f in study.factors},
                effects.means,
                name,
                is_fraction=is_fraction and effects is study.means,
            ),
        )
        for effects, name, caption in kinds
        if effects
    ]
