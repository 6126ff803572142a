"""Reading files against pandas, and how long the reader holds up a lone event on a pipe."""

import json
import os
import statistics
import sys
import time
from collections import deque
from collections.abc import Callable, Iterator
from functools import partial
from pathlib import Path
from unittest.mock import patch

import pandas as pd

from benchmarks.data import DATA_DIR
from benchmarks.harness import median_seconds, print_table, print_target
from evorules import read_table
from evorules._data.options import ReadOptions
from evorules._stream.source import read_stream

WIDE = ("lung", "leukemia", "dlbcl")
STREAMS = ("electricity", "sea", "bank", "airlines_2007")
N_EVENTS = 2_000


def read_in_blocks(path: Path) -> None:
    deque(read_stream(path, ReadOptions(), note=len), maxlen=0)


def against_pandas(path: Path, read: Callable[[Path], object]) -> list:
    n_rows, n_columns = pd.read_csv(path).shape
    read(path)
    ours, theirs = (median_seconds(partial(reader, path), 5) for reader in (read, pd.read_csv))
    return [path.name, n_rows, n_columns, n_rows / ours, 1000 * ours, 1000 * theirs, ours / theirs]


def event_milliseconds(heading: str, events: list[str]) -> Iterator[float]:
    """The time from writing each event to a pipe until the reader hands it on."""
    reading, writing = os.pipe()
    with os.fdopen(reading) as stdin, patch.object(sys, "stdin", stdin):
        blocks = filter(None, read_stream("-", ReadOptions(), note=len))
        os.write(writing, heading.encode())
        for event in events:
            start = time.perf_counter()
            os.write(writing, f"{event}\n".encode())
            next(blocks)
            yield 1000 * (time.perf_counter() - start)
    os.close(writing)


def lone_events(name: str) -> Iterator[list]:
    frame = pd.read_csv(DATA_DIR / "streams" / f"{name}.csv.gz", nrows=N_EVENTS)
    heading, *lines = frame.to_csv(index=False).splitlines()
    objects = [json.dumps(record) for record in frame.to_dict("records")]
    for form, start, events in (("CSV", f"{heading}\n", lines), ("JSON Lines", "", objects)):
        percentiles = statistics.quantiles(event_milliseconds(start, events), n=100)
        yield [name, form, percentiles[49], percentiles[98]]


def main() -> None:
    header = ["File", "Rows", "Columns", "Rows a second", "ms", "pandas, ms", "Ratio"]
    whole = [against_pandas(DATA_DIR / "wide" / f"{name}.csv.gz", read_table) for name in WIDE]
    print_table("Reading a whole table", header, whole)
    print_target("the time to read lung, over that of pandas", whole[0][-1], high=1.5)

    paths = (DATA_DIR / "streams" / f"{name}.csv.gz" for name in STREAMS)
    print_table("Reading a stream", header, (against_pandas(p, read_in_blocks) for p in paths))
    print_table(
        "Reading a lone event from a pipe",
        ["Stream", "Format", "Median, ms", "99th percentile, ms"],
        (row for name in ("electricity", "bank") for row in lone_events(name)),
    )


if __name__ == "__main__":
    main()
