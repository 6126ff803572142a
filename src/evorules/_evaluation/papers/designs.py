"""The 2018 paper's orthogonal designs: Tables 4 to 7, Figures 3 and 4, and one a stream."""

import math
from collections.abc import Mapping, Sequence
from functools import partial

import numpy as np

from evorules._evaluation.data import Data
from evorules._evaluation.orthogonal import choose_design
from evorules._evaluation.papers import published
from evorules._evaluation.papers.findings import (
    Claim,
    Findings,
    measured_spread,
    true_of,
)
from evorules._evaluation.papers.incremental_gep import configure, table_2_setting
from evorules._evaluation.papers.published import SEA_FACTORS
from evorules._evaluation.runner import TrialRunner
from evorules._evaluation.significance import ALPHA
from evorules._evaluation.study import effects_grid
from evorules._evaluation.taguchi import (
    Effects,
    Factor,
    Setting,
    Study,
    analyse,
    run_study,
    setting_at,
)
from evorules._evaluation.tuning import Experiment, varying
from evorules._methods import Method
from evorules._report.grid import Format, Grid, p_value, significant

_NAMES = [factor.name for factor in SEA_FACTORS]


def printed_sea_study() -> Study:
    """Our analysis of the paper's own Table 5."""
    design = choose_design([len(factor.levels) for factor in SEA_FACTORS])
    return analyse(SEA_FACTORS, design.rows, list(np.array(published.SEA_RESPONSES)))


def compare_sea(study: Study) -> Findings:
    paper = printed_sea_study()
    assert study.signal_to_noise
    assert study.times
    levels = [[str(n + 1), *map(str, setting_at(SEA_FACTORS, [n] * 4).values())] for n in range(3)]
    table_4 = Grid(
        "2018, Table 4: the levels of Inc-GEP2's factors on sea",
        ["level", *_NAMES],
        levels,
        ["rows is the percentage of a chunk's rows that is kept, for genes and metagenes alike."],
    )
    table_5 = Grid(
        f"2018, Table 5: accuracy on sea in %, over {len(study.responses[0])} runs",
        ["levels", "paper", "here"],
        [
            [",".join(map(str, row + 1)), measured_spread(printed), measured_spread(measured)]
            for row, printed, measured in zip(
                study.design, paper.responses, study.responses, strict=True
            )
        ],
    )
    table_6 = _side_by_side(
        "2018, Table 6: signal-to-noise ratios on sea, in dB",
        Effects(SEA_FACTORS, list(np.array(published.SEA_SIGNAL_TO_NOISE)[:, ::-1])),
        study.signal_to_noise,
        "{:.3f}".format,
        "The paper prints levels 1 and 3 swapped, as Table 5 shows. They are swapped back here.",
    )
    table_7 = _side_by_side(
        "2018, Table 7 and Figure 3: mean accuracy on sea at each level",
        paper.means,
        study.means,
        "{:.4f}".format,
        f"The paper's means are computed from its Table 5. Those that it prints, "
        f"{np.min(published.SEA_MEANS):.2f} to {np.max(published.SEA_MEANS):.2f}, "
        "are above all its runs.",
    )
    figure_4 = effects_grid(
        "2018, Table 7, for time, and Figure 4: seconds for one run on sea at each level",
        study.times,
        significant,
    )
    return Findings([table_4, table_5, table_6, table_7, figure_4], _sea_claims(study))


def study_each(
    streams: Mapping[str, Data], runner: TrialRunner, replicates: int, seed: int
) -> Findings:
    """The paper gives no levels but sea's, so these lie around the settings that it chose."""
    rows, differs = [], {}
    for name, data in streams.items():
        study = run_l9(
            name, _levels_around(table_2_setting(name), data), data, runner, replicates, seed
        )
        assert study.anova
        differs[name] = study.anova.p < ALPHA
        rows.append(
            [
                name,
                _values(table_2_setting(name)),
                _values(_best_row(study)),
                measured_spread(study.responses[study.best_row]),
                _by_effect(study.means)[0],
                p_value(study.anova.p),
            ]
        )
    differs.pop("bank", None)
    grid = Grid(
        "2018, the L9 study of Inc-GEP2 on each stream",
        ["stream", "paper's choice", "best row here", "accuracy %", "largest effect", "ANOVA p"],
        rows,
        [f"Settings are {', '.join(_NAMES)}, tried at ½, 1 and 1½ times the paper's choice."],
    )
    return Findings([grid], [true_of("2018: the settings matter on all streams but bank", differs)])


def run_l9(
    name: str,
    factors: Sequence[Factor],
    data: Data,
    runner: TrialRunner,
    replicates: int,
    seed: int,
) -> Study:
    def method(setting: Setting) -> Method:
        return Method("inc-gep2", configure("inc-gep2", table_2_setting(name) | setting))

    experiment = Experiment(data, runner, method, "chunk_accuracy", replicates, seed)
    return run_study(factors, partial(experiment.measure, what=f"L9 study of {name}"))[1]


def _levels_around(setting: Setting, data: Data) -> list[Factor]:
    n_rows, n_columns = data.table.values.shape
    most = {"chunk_size": n_rows // 3, "attributes": n_columns, "rows": 100}
    return varying(
        Factor(
            name, tuple(min(math.ceil(value * f), most.get(name, math.inf)) for f in (0.5, 1, 1.5))
        )
        for name, value in setting.items()
    )


def _side_by_side(title: str, paper: Effects, here: Effects, show: Format, note: str) -> Grid:
    def cells(effects: Effects, factor: int) -> list[str]:
        numbers = [*effects.means[factor], effects.deltas[factor]]
        return [*map(show, numbers), str(effects.ranks[factor])]

    columns = [cells(each, factor) for factor in range(len(_NAMES)) for each in (paper, here)]
    header = [cell for name in _NAMES for cell in (f"{name} paper", "here")]
    rows = list(zip(["1", "2", "3", "Delta", "Rank"], *columns, strict=True))
    return Grid(title, ["level", *header], rows, [note])


def _sea_claims(study: Study) -> list[Claim]:
    assert study.signal_to_noise
    assert study.times
    assert study.factor_p is not None
    best, chosen = _best_row(study), table_2_setting("sea")
    matter = {name: bool(p < ALPHA) for name, p in zip(_NAMES, study.factor_p, strict=True)}
    return [
        _leads("signal-to-noise ratio", ["attributes"], study.signal_to_noise),
        _leads("mean accuracy", ["base_rules"], study.means),
        _leads("time", ["chunk_size", "base_rules"], study.times),
        true_of("2018: on sea, each of the four factors has a significant effect", matter),
        Claim(
            f"2018: on sea, the best row is {_values(chosen)}",
            best == chosen,
            f"it is {_values(best)}",
        ),
    ]


def _leads(response: str, factors: list[str], effects: Effects) -> Claim:
    order = _by_effect(effects)
    return Claim(
        f"2018: on sea, the {response} depends most on {' and '.join(factors)}",
        set(order[: len(factors)]) == set(factors),
        f"the order is {', '.join(order)}",
    )


def _by_effect(effects: Effects) -> list[str]:
    return [effects.factors[factor].name for factor in np.argsort(effects.ranks)]


def _best_row(study: Study) -> Setting:
    return setting_at(study.factors, study.design[study.best_row])


def _values(setting: Setting) -> str:
    return "/".join(map(str, setting.values()))
