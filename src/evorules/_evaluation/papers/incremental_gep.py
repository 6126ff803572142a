"""The 2018 paper's comparison of its three variants: Tables 3, 8 and 9, and its tests."""

from collections.abc import Mapping, Sequence

import numpy as np

from evorules._common.arrays import Floats
from evorules._evaluation.data import Data
from evorules._evaluation.papers import published
from evorules._evaluation.papers.findings import (
    Claim,
    Findings,
    measured_spread,
    printed_spread,
    reaches,
    true_of,
)
from evorules._evaluation.papers.published import VARIANTS
from evorules._evaluation.runner import TrialRunner
from evorules._evaluation.significance import ALPHA, Anova, anova
from evorules._evaluation.taguchi import Setting
from evorules._evaluation.trials import Measurement, StreamTrial, column
from evorules._learning.stream import StreamSettings
from evorules._methods import STREAM_METHODS
from evorules._report.grid import Grid, p_value, percent, significant
from evorules._rules.incremental_gep import IncrementalGEP

OURS = "adaptive"

# Each stream's runs of each method.
Runs = Mapping[str, Mapping[str, Sequence[Measurement]]]


def table_2_setting(stream: str) -> Setting:
    names = (factor.name for factor in published.SEA_FACTORS)
    return dict(zip(names, published.STREAM_SETTINGS[stream], strict=True))


def configure(variant: str, setting: Setting) -> IncrementalGEP:
    """The paper's one reduction rate is both RB and RM. Inc-GEP1 reduces nothing."""
    changes: Setting = {name: setting[name] for name in ("chunk_size", "base_rules")}
    changes["variant"] = variant
    if variant != "inc-gep1":
        rows = setting["rows"]
        changes |= {"attributes": setting["attributes"], "base_rows": rows, "meta_rows": rows}
    return IncrementalGEP(**changes)


def compare_variants(
    streams: Mapping[str, Data], runner: TrialRunner, n_runs: int, seed: int
) -> Findings:
    runs = {}
    for number, (name, data) in enumerate(streams.items(), 1):
        methods: dict[str, StreamSettings] = {
            variant: configure(variant, table_2_setting(name)) for variant in VARIANTS
        }
        methods[OURS] = STREAM_METHODS[OURS]
        tasks = [
            [(data, StreamTrial(settings, seed, run)) for run in range(n_runs)]
            for settings in methods.values()
        ]
        measured = runner.run(f"Stream {number} of {len(streams)}, {name}", tasks)
        runs[name] = dict(zip(methods, measured, strict=True))

    seconds = _means(runs, "seconds") * 100 / [[len(data.table)] for data in streams.values()]
    accuracies = _means(runs, "chunk_accuracy")[:, : len(VARIANTS)]
    tables = [_table_3(runs, n_runs), _table_8(list(runs), seconds), _table_9(runs)]
    claims = [*_accuracy_claims(list(runs), accuracies), *_speed_claims(seconds)]
    if len(runs) > 1:
        tests = anova(list(accuracies.T))
        tables.append(_tests_grid(tests))
        claims.append(_equality_claim(tests))
    return Findings(tables, claims)


def _means(runs: Runs, field: str) -> Floats:
    """(streams, methods): the mean over the runs."""
    return np.array(
        [[column(each, field).mean() for each in row.values()] for row in runs.values()]
    )


def _accuracies(method: str, measured: Sequence[Measurement]) -> Floats:
    return column(measured, "accuracy" if method == OURS else "chunk_accuracy")


def _beside(paper: Sequence[str], here: Sequence[str]) -> list[str]:
    """Each variant's printed cell before its measured one, then our default's."""
    return [cell for pair in zip(paper, here, strict=False) for cell in pair] + [here[-1]]


_HEADER = ["stream", *_beside([f"GEP{n} paper" for n in "123"], ["here"] * 3 + [OURS])]


def _table_3(runs: Runs, n_runs: int) -> Grid:
    rows = []
    for name, methods in runs.items():
        paper = [printed_spread(*cell) for cell in published.STREAM_ACCURACY[name]]
        here = [measured_spread(_accuracies(*each)) for each in methods.items()]
        rows.append([name, *_beside(paper, here)])
    printed = np.mean([published.STREAM_ACCURACY[name] for name in runs], axis=0)[:, 0]
    over_chunks = [percent(mean, 2) for mean in _means(runs, "chunk_accuracy").mean(axis=0)[:-1]]
    over_rows = [percent(mean, 2) for mean in _means(runs, "accuracy").mean(axis=0)]
    rows.append(["mean", *_beside([f"{mean:.2f}" for mean in printed], [*over_chunks, ""])])
    rows.append(["mean by rows", *_beside([""] * len(VARIANTS), over_rows)])
    notes = [
        "The variants are scored as in the paper, by the mean over all chunks but the first two.",
        f"{OURS} is our default. It learns after every row, and is scored on every row.",
        "The last line scores all four alike, by the share of their predictions that were right.",
    ]
    return Grid(f"2018, Table 3: accuracy in %, over {n_runs} runs", _HEADER, rows, notes)


def _table_8(names: Sequence[str], seconds: Floats) -> Grid:
    rows = []
    for name, here in zip(names, seconds, strict=True):
        paper = np.array(published.STREAM_SECONDS[name])
        times = _beside(
            [f"{time:.2f} s" for time in paper], [f"{significant(1000 * t)} ms" for t in here]
        )
        gains = [f"{times[0] / times[n]:.1f}" for n in (1, 2) for times in (paper, here)]
        rows.append([name, *times, *gains])
    return Grid(
        "2018, Table 8: time for 100 rows",
        [*_HEADER, "1÷2 paper", "here", "1÷3 paper", "here"],
        rows,
        ["The last four columns are the speed-ups of Inc-GEP2 and Inc-GEP3 over Inc-GEP1."],
    )


def _table_9(runs: Runs) -> Grid:
    rows = []
    for name in filter(published.LITERATURE.__contains__, runs):
        paper = [f"{mean:.2f}" for mean, _ in published.STREAM_ACCURACY[name]]
        here = [percent(_accuracies(*each).mean(), 2) for each in runs[name].items()]
        accuracy, method = published.LITERATURE[name]
        rows.append([name, *_beside(paper[1:], here[1:]), f"{accuracy:.2f}", method])
    return Grid(
        "2018, Table 9: accuracy in % beside figures from other papers",
        [_HEADER[0], *_HEADER[3:], "reported", "other method"],
        rows,
        ["The paper heads these Inc-GEP1 and 2, but the figures are Table 3's Inc-GEP2 and 3."],
    )


def _tests_grid(tests: Anova) -> Grid:
    rows = [
        [
            f"{VARIANTS[pair.first]} less {VARIANTS[pair.second]}",
            f"{100 * pair.difference:+.2f}",
            p_value(pair.tukey_p),
            p_value(pair.fisher_p),
        ]
        for pair in tests.pairs
    ]
    return Grid(
        "2018, tests of the variants' mean accuracies, with one value a stream",
        ["pair", "difference", "Tukey", "Fisher"],
        rows,
        [f"One-way ANOVA: {tests}."],
    )


def _accuracy_claims(names: Sequence[str], accuracies: Floats) -> list[Claim]:
    printed = np.array([published.STREAM_ACCURACY[name] for name in names])[:, :, 0]
    beats_others = {
        name: bool(100 * here[1:].max() > published.LITERATURE[name][0])
        for name, here in zip(names, accuracies, strict=True)
        if name in published.LITERATURE
    }
    return [
        reaches("2018: the variants reach the accuracies of Table 3", printed, accuracies),
        true_of("2018: they beat Table 9's other methods on half the streams", beats_others, 0.5),
    ]


def _speed_claims(seconds: Floats) -> list[Claim]:
    claims = []
    for variant, promised in ((2, 2), (3, 7)):
        speed_up = float(np.mean(seconds[:, 0] / seconds[:, variant - 1]))
        statement = f"2018: Inc-GEP{variant} is over {promised} times as fast as Inc-GEP1"
        claims.append(Claim(statement, speed_up > promised, f"{speed_up:.1f} times on average"))
    return claims


def _equality_claim(tests: Anova) -> Claim:
    least = min(min(pair.tukey_p, pair.fisher_p) for pair in tests.pairs)
    return Claim(
        "2018: ANOVA, Tukey and Fisher find no difference in the variants' accuracy",
        min(tests.p, least) >= ALPHA,
        f"ANOVA p {p_value(tests.p)}; the least p of a pair is {p_value(least)}",
    )
