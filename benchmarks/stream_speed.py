"""Rows a second on one core: the default stream learner against forests, and a faster setting
against MOA's Hoeffding adaptive tree.

`python -m benchmarks.stream_speed [forests] [tree]`
"""

import contextlib
import io
import itertools
import json
import statistics
import tempfile
from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

import pandas as pd
import typer

from benchmarks import moa
from benchmarks.harness import median_seconds, print_note, print_table, print_target, run_parts
from benchmarks.stream_learners import as_events, encode, play_river, river_forest, score_result
from benchmarks.streams import LONG, load
from evorules._cli.app import app
from evorules._rules.adaptive import Adaptive
from evorules._stream.runner import run_stream

UPDATE_EVERY = 32

# The forests need minutes for a whole stream, so this comparison stops early. None is all rows.
FOREST_ROWS = 15_000
FOREST_REPEATS = 3
WARM_UP_ROWS = 2000
TREE_TURNS, TREE_WARM_UPS, TREE_REPEATS = 9, 5, 5

# Building the parser of the arguments is start-up, so it is done once.
_COMMAND = typer.main.get_command(app)


class Timed(NamedTuple):
    rows_a_second: float
    accuracy: float
    size: float


def time_learner(stream: pd.DataFrame) -> Timed:
    table, labels = encode(stream)
    result = run_stream(Adaptive(), table, labels)
    seconds = median_seconds(lambda: run_stream(Adaptive(), table, labels), repeats=5)
    return Timed(len(stream) / seconds, *score_result(result, labels)[:2])


def time_river_forest(stream: pd.DataFrame) -> Timed:
    (rows, labels), scores = as_events(stream), []
    play_river(river_forest(stream), rows[:WARM_UP_ROWS], labels[:WARM_UP_ROWS])
    seconds = median_seconds(
        lambda: scores.append(play_river(river_forest(stream), rows, labels)), FOREST_REPEATS
    )
    return Timed(len(stream) / seconds, *scores[0][:2])


def time_moa_forest(stream: pd.DataFrame) -> Timed:
    _, *runs = moa.run(moa.FOREST, [stream[:WARM_UP_ROWS], *[stream] * FOREST_REPEATS])
    seconds = statistics.median(run.learn_seconds for run in runs)
    return Timed(len(stream) / seconds, 100 * runs[0].right / len(stream), runs[0].nodes)


def time_command(stream: pd.DataFrame, turn: int) -> Timed:
    """`evorules stream` from its arguments to its summary, in a process that has run it before.

    Each run has a seed of its own, or it would find the last one's rules already simplified.
    """
    seeds, summaries = itertools.count(turn * (1 + TREE_REPEATS)), []
    with tempfile.TemporaryDirectory() as folder:
        path = Path(folder) / "stream.csv"
        stream.to_csv(path, index=False)
        arguments = ["stream", str(path), "--update-every", str(UPDATE_EVERY), "--json"]

        def run() -> None:
            summaries.append(json.loads(_output_of([*arguments, "--seed", str(next(seeds))])))

        run()
        seconds = median_seconds(run, TREE_REPEATS)
    right = statistics.fmean(summary["accuracy"] * summary["scored"] for summary in summaries)
    size = statistics.fmean(summary["mean_comparisons"] for summary in summaries)
    return Timed(len(stream) / seconds, 100 * right / len(stream), size)


def _output_of(arguments: list[str]) -> str:
    with (
        contextlib.redirect_stdout(io.StringIO()) as output,
        contextlib.redirect_stderr(io.StringIO()),
    ):
        _COMMAND.main(arguments, standalone_mode=False)
    return output.getvalue()


def time_moa_tree(stream: pd.DataFrame) -> tuple[Timed, Timed]:
    """With its reading: once warm, and on the first pass, while Java still compiles it."""
    runs = moa.run(moa.TREE, [stream] * (TREE_WARM_UPS + TREE_REPEATS))
    speeds = [len(stream) / (run.read_seconds + run.learn_seconds) for run in runs]
    first = Timed(speeds[0], 100 * runs[0].right / len(stream), runs[0].nodes)
    return first._replace(rows_a_second=statistics.median(speeds[TREE_WARM_UPS:])), first


def time_in_turns(stream: pd.DataFrame) -> list[Timed]:
    """The command, the warm tree and the cold one. Taking turns evens out a machine's moods."""
    turns = [(time_command(stream, turn), *time_moa_tree(stream)) for turn in range(TREE_TURNS)]
    return [
        Timed(*map(statistics.median, zip(*timings, strict=True)))
        for timings in zip(*turns, strict=True)
    ]


def _print_timings(title: str, timings: dict[str, Sequence[Timed]]) -> None:
    header = ["stream", "learner", "rows a second", "accuracy in %", "comparisons or nodes"]
    rows = [
        [stream, learner, *each[number]]
        for number, stream in enumerate(LONG)
        for learner, each in timings.items()
    ]
    print_table(title, header, rows)


def _speed_ratio(ours: Sequence[Timed], theirs: Sequence[Timed]) -> float:
    pairs = zip(ours, theirs, strict=True)
    return statistics.geometric_mean(a.rows_a_second / b.rows_a_second for a, b in pairs)


def forests() -> None:
    streams = [load(name)[:FOREST_ROWS] for name in LONG]
    ours, rivers, moas = (
        [timer(stream) for stream in streams]
        for timer in (time_learner, time_river_forest, time_moa_forest)
    )
    timings = {"evorules": ours, "river's forest": rivers, "MOA's forest": moas}
    _print_timings("The default stream learner against adaptive forests", timings)
    rows = "all rows" if FOREST_ROWS is None else f"the first {FOREST_ROWS:,} rows"
    print_note(
        f"""Every learner is timed, once warm, on {rows} of each stream, already in memory. Its
        time includes the scoring. Ratios are geometric means of the medians."""
    )
    print_target("speed over river's 10-tree forest", _speed_ratio(ours, rivers), low=10)
    print_target("speed over MOA's 100-tree forest", _speed_ratio(ours, moas), low=100)


def tree() -> None:
    ours, warm, cold = zip(*(time_in_turns(load(name)) for name in LONG), strict=True)
    command = f"evorules stream --update-every {UPDATE_EVERY}"
    timings = {command: ours, "MOA's tree": warm, "MOA's tree, first pass": cold}
    _print_timings("The whole command against MOA's Hoeffding adaptive tree", timings)
    print_note(
        f"""Both read the whole stream from an uncompressed text file, and start-up is left out.
        MOA's tree is timed after {TREE_WARM_UPS} passes in the same virtual machine. Against its
        first pass, which is what one run of MOA gives, the speed ratio is
        {_speed_ratio(ours, cold):.2f}."""
    )
    print_target("speed over MOA's warm tree", _speed_ratio(ours, warm), low=3)
    lead = statistics.fmean(a.accuracy - b.accuracy for a, b in zip(ours, warm, strict=True))
    print_target("the mean lead in accuracy", lead, low=0)


def main() -> None:
    run_parts(forests, tree)


if __name__ == "__main__":
    main()
