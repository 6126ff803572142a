"""Whole commands on a real feed: JSON Lines with ids, and a record of every version."""

import gzip
import json
import subprocess
import sys
from functools import partial
from pathlib import Path
from tempfile import TemporaryDirectory

import pandas as pd

import evorules
from benchmarks.data import DATA_DIR
from benchmarks.harness import medians_in_turns, print_table, print_target, run_parts

BARE_LOOP = "import json, sys\nfor line in open(sys.argv[1]): json.loads(line)"
CHARGEBACKS = "--id id --target label --time time --wait 3d --default-label legit --positive fraud"
N_TRACED = 50


def unpacked(packed: Path, folder: str) -> Path:
    path = Path(folder, packed.stem)
    path.write_bytes(gzip.decompress(packed.read_bytes()))
    return path


def python(*arguments: object) -> str:
    command = [sys.executable, *map(str, arguments)]
    return subprocess.run(command, capture_output=True, text=True, check=True).stdout


def stream(data: Path, *options: object) -> dict:
    predictions = data.with_name("predictions.csv")
    arguments = "stream", data, "--json", "--predictions", predictions, *options
    return json.loads(python("-m", "evorules", *arguments))


def payments() -> None:
    with TemporaryDirectory() as folder:
        data = unpacked(DATA_DIR / "events" / "payments.jsonl.gz", folder)
        command = partial(stream, data, *CHARGEBACKS.split())
        result = command()
        ours, bare = medians_in_turns(command, partial(python, "-c", BARE_LOOP, data), turns=5)
    header = ["Records", "Seconds", "Of which learning", "Average precision"]
    row = [result["rows"], ours, result["learn_seconds"], 100 * result["average_precision"]]
    print_table(
        "The payments, from launch to exit",
        [*header, "A bare json.loads loop, seconds", "Ratio"],
        [[*row, bare, ours / bare]],
    )
    print_target("the payments' time over the bare loop's", ours / bare, high=4)


def events() -> None:
    with TemporaryDirectory() as folder:
        data = unpacked(DATA_DIR / "streams" / "electricity.csv.gz", folder)
        log = Path(folder, "events.jsonl")

        def with_events() -> dict:
            log.unlink(missing_ok=True)
            return stream(data, "--events", log)

        result = with_events()
        plain, recorded = medians_in_turns(partial(stream, data), with_events, turns=5)
        rows, said = pd.read_csv(data), pd.read_csv(Path(folder, "predictions.csv")).dropna()
        n_wrong = 0
        for answer in said.iloc[:: len(said) // N_TRACED].itertuples():
            model, row = evorules.trace(log, int(answer.model_version)), rows.loc[[answer.Index]]
            is_off = abs(model.predict_proba(row).max() - answer.confidence) > 1e-5
            n_wrong += bool(is_off or model.predict(row)[0] != answer.prediction)
        megabytes = [path.stat().st_size / 1e6 for path in (data, log)]
    header = [
        "Accuracy",
        "No change",
        "Versions",
        "Seconds",
        "With --events",
        "Ratio",
        "Input, MB",
        "Events, MB",
    ]
    row = [100 * result["accuracy"], 100 * result["no_change_accuracy"]]
    row += [said["model_version"].nunique(), plain, recorded, recorded / plain, *megabytes]
    print_table("Recording every version on electricity", header, [row])
    print_target("the time with --events over that without", recorded / plain, high=1.5)
    print_target("the number of traced versions that answer otherwise", n_wrong, high=0)


if __name__ == "__main__":
    run_parts(payments, events)
