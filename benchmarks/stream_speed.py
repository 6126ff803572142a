"""Rows a second on one core: with labels at once, with late labels, and with rare updates.

`python -m benchmarks.stream_speed [at_once] [late] [rare_updates]`
"""

import contextlib
import io
import itertools
import json
import statistics
import tempfile
import time
from collections.abc import Callable, Sequence
from functools import partial
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
import typer

from benchmarks import moa
from benchmarks import stream_late_peers as late_peers
from benchmarks.harness import median_seconds, print_table, print_target, run_parts
from benchmarks.stream_learners import (
    as_events,
    encode,
    no_change_accuracy,
    play_river,
    river_forest,
    score_result,
)
from benchmarks.streams import LONG, load
from evorules import AdaptiveRuleClassifier, StreamRunner
from evorules._cli.app import build_app
from evorules._rules.adaptive import Adaptive
from evorules._stream.runner import run_stream

# The forests need minutes for a whole stream, so they get its first rows, once.
FOREST_ROWS, WARM_UP_ROWS = 15_000, 1500
UPDATE_EVERY, TREE_TURNS, TREE_WARM_UPS, TREE_REPEATS = 32, 3, 5, 5

# Building the parser of the arguments is start-up, so it is done once.
_COMMAND = typer.main.get_command(build_app())


class Timed(NamedTuple):
    rows_a_second: float
    accuracy: float


class Race(NamedTuple):
    stream: str
    ours: Timed
    peer: str
    theirs: Timed
    no_change: float

    @property
    def ratio(self) -> float:
        return self.ours.rows_a_second / self.theirs.rows_a_second


def print_races(title: str, races: Sequence[Race]) -> None:
    header = ["stream", "evorules", "accuracy", "peer", "peer's speed", "peer's accuracy"]
    rows = ([r.stream, *r.ours, r.peer, *r.theirs, r.no_change, r.ratio] for r in races)
    print_table(title, [*header, "no change", "times as fast"], rows)


def mean_ratio(races: Sequence[Race]) -> float:
    return statistics.geometric_mean(race.ratio for race in races)


def timed(play: Callable[[], float], n_rows: int) -> Timed:
    """`play` returns the accuracy."""
    start = time.perf_counter()
    accuracy = play()
    return Timed(n_rows / (time.perf_counter() - start), accuracy)


def time_learner(stream: pd.DataFrame) -> Timed:
    play = partial(run_stream, Adaptive(), *encode(stream))
    accuracy = score_result(play()).accuracy
    return Timed(len(stream) / median_seconds(play, repeats=5), accuracy)


def time_river_forest(stream: pd.DataFrame) -> Timed:
    rows, labels = as_events(stream)
    return timed(lambda: play_river(river_forest(stream), rows, labels).accuracy, len(stream))


def time_moa_forest(stream: pd.DataFrame) -> Timed:
    _, run = moa.run(moa.FOREST, [stream[:WARM_UP_ROWS], stream])
    return Timed(len(stream) / run.learn_seconds, 100 * run.right / len(stream))


def at_once() -> None:
    rivers, moas = [], []
    for name in LONG:
        stream = load(name)[:FOREST_ROWS]
        ours, baseline = time_learner(stream), no_change_accuracy(stream)
        rivers.append(Race(name, ours, "river's forest", time_river_forest(stream), baseline))
        moas.append(Race(name, ours, "MOA's forest", time_moa_forest(stream), baseline))
    print_races("Speed with labels at once", rivers + moas)
    print_target("speed over river's 10-tree forest", mean_ratio(rivers), low=10)
    print_target("speed over MOA's 100-tree forest", mean_ratio(moas), low=100)


def time_late_learner(stream: pd.DataFrame) -> Timed:
    (table, _), first = encode(stream), late_peers.UNSCORED_ROWS
    truth = stream.iloc[:, -1].to_numpy()

    def play() -> float:
        runner = StreamRunner(AdaptiveRuleClassifier(random_state=0), delay=late_peers.DELAY)
        return 100 * float((runner.run(table, truth).predictions == truth)[first:].mean())

    return timed(play, len(stream))


def late() -> None:
    def race(name: str) -> Race:
        stream = late_peers.late_stream(name)
        time_late_learner(stream[:WARM_UP_ROWS])
        theirs = timed(lambda: late_peers.play_lightgbm(stream).accuracy, len(stream))
        baseline = late_peers.no_change(stream).accuracy
        return Race(name, time_late_learner(stream), "LightGBM", theirs, baseline)

    print_races("Speed with late labels", list(map(race, LONG)))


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
    return Timed(len(stream) / seconds, 100 * right / len(stream))


def _output_of(arguments: list[str]) -> str:
    with (
        contextlib.redirect_stdout(io.StringIO()) as output,
        contextlib.redirect_stderr(io.StringIO()),
    ):
        _COMMAND.main(arguments, standalone_mode=False)
    return output.getvalue()


def time_moa_tree(stream: pd.DataFrame) -> Timed:
    """With its reading, once Java has compiled it."""
    runs = moa.run(moa.TREE, [stream] * (TREE_WARM_UPS + TREE_REPEATS))[TREE_WARM_UPS:]
    seconds = statistics.median(run.read_seconds + run.learn_seconds for run in runs)
    return Timed(len(stream) / seconds, 100 * runs[0].right / len(stream))


def rare_updates() -> None:
    def race(name: str) -> Race:
        """Taking turns evens out a machine's moods."""
        stream = load(name)
        turns = [(time_command(stream, turn), time_moa_tree(stream)) for turn in range(TREE_TURNS)]
        ours, theirs = (Timed(*medians) for medians in np.median(turns, axis=0).tolist())
        return Race(name, ours, "MOA's tree", theirs, no_change_accuracy(stream))

    races = list(map(race, LONG))
    print_races("Speed with rare updates", races)
    print_target("speed over MOA's warm tree", mean_ratio(races), low=3)
    lead = statistics.fmean(race.ours.accuracy - race.theirs.accuracy for race in races)
    print_target("the mean lead in accuracy", lead, low=0)


if __name__ == "__main__":
    run_parts(at_once, late, rare_updates)
