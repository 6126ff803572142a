"""Running unattended: kills, memory, latency, reports of change, and the price of rare updates.

`python -m benchmarks.unattended [kills] [memory] [latency] [changes] [updates]`
"""

import gzip
import json
import os
import random
import subprocess
import sys
import tempfile
import threading
import time
from pathlib import Path

import numpy as np

from benchmarks.data import DATA_DIR
from benchmarks.harness import print_table, print_target

STREAMS = DATA_DIR / "streams"
SEA_DRIFTS = (12_500, 25_000, 37_500)
MILLION = 1_000_000
PIPES = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL}


def command(*arguments):
    return [sys.executable, "-m", "evorules", "stream", *map(str, arguments)]


def summary(*arguments, cwd=None):
    done = subprocess.run(command(*arguments, "--json"), cwd=cwd, capture_output=True, check=True)
    return json.loads(done.stdout)


def kills(folder, n_kills=50):
    """Each kill comes up to 50 ms after the predictions file has grown past a random size."""
    outputs = {"--predictions": "p.csv", "--model": "m.json", "--events": "e.jsonl"}
    options = [STREAMS / "electricity.csv.gz", "--delay", 100, "--checkpoint", "state"]
    options += ["--checkpoint-every", 0.05, *(word for pair in outputs.items() for word in pair)]
    unbroken, broken = folder / "unbroken", folder / "broken"
    for place in (unbroken, broken):
        place.mkdir()
    summary(*options, cwd=unbroken)
    chance, n_killed = random.Random(0), 0
    sizes = chance.sample(range((unbroken / "p.csv").stat().st_size * 4 // 5), n_kills)
    (broken / "p.csv").touch()
    for size in sorted(sizes):
        with subprocess.Popen(command(*options), cwd=broken, stderr=subprocess.DEVNULL) as process:
            _wait_for_growth(process, broken / "p.csv", size)
            time.sleep(chance.uniform(0, 0.05))
            process.kill()
        n_killed += process.returncode < 0
    summary(*options, cwd=broken)
    same = [(unbroken / f).read_bytes() == (broken / f).read_bytes() for f in outputs.values()]
    print("\n### SIGKILLs on Electricity\n")
    print_target("the number of kills that hit a run", n_killed, low=n_kills)
    print_target("of predictions, model and events, the files as without kills", sum(same), low=3)


def _wait_for_growth(process, path, size):
    left_at = path.stat().st_mtime_ns
    while process.poll() is None:
        if (now := path.stat()).st_mtime_ns != left_at and now.st_size >= size:
            return
        time.sleep(0.002)


def memory(folder, n_parts=10, part=MILLION, update_every=16):
    """A pipe with checkpoints and a column that never repeats. Rarer updates keep it short."""
    options = "-", "--predictions", "-", "--update-every", update_every
    options += "--checkpoint", "state", "--checkpoint-every", 2
    times, peaks = [time.perf_counter()], []
    with subprocess.Popen(command(*options), cwd=folder, **PIPES) as process:
        lines = map(b"".join, _events(n_parts * part))
        threading.Thread(target=_produce, args=(process.stdin, lines)).start()
        n_answers = -1
        while len(peaks) < n_parts and (data := os.read(process.stdout.fileno(), 1 << 20)):
            n_answers += data.count(b"\n")
            if n_answers >= len(times) * part:
                times.append(time.perf_counter())
                peaks.append(_peak_megabytes(process))
    speeds = part / np.diff(times)
    rows = zip(range(part, (n_parts + 1) * part, part), peaks, speeds.tolist(), strict=True)
    title = f"A long stream with --update-every {update_every}"
    print_table(title, ["Rows", "Peak MB", "Rows a second"], rows)
    print()
    print_target("peak memory in MB", peaks[-1], high=500)
    print_target(f"peak memory over that at {part:,} rows", peaks[-1] / peaks[0], high=1.1)
    print_target("speed of the last part over the second", speeds[-1] / speeds[1], low=0.8)


def _peak_megabytes(process):
    """Linux keeps the true peak, which sampling could miss."""
    status = Path(f"/proc/{process.pid}/status").read_text()
    return int(status.split("VmHWM:")[1].split()[0]) * 1024 / 1e6


def _events(n_rows, block=10_000):
    """CSV lines in blocks, of a SEA-like stream whose threshold moves every 50,000 rows."""
    generator = np.random.default_rng(0)
    yield [b"a,b,visitor,label\n"]
    for first in range(0, n_rows, block):
        a, b, noise = generator.uniform(0, 10, (3, block)).round(3)
        labels = (a + b <= (8, 9, 7, 9.5)[first // 50_000 % 4]) ^ (noise < 1)
        cells = a.tolist(), b.tolist(), range(first, first + block), labels.tolist()
        yield [b"%.3f,%.3f,v%d,%d\n" % row for row in zip(*cells, strict=True)]


def _produce(pipe, blocks):
    pipe.writelines(blocks)
    pipe.flush()


def latency(folder, n_warm=2000, n_timed=8000):
    """With every output on: each event is written only when the last has been answered."""
    options = "-", "--predictions", "-", "--checkpoint", "live", "--checkpoint-every", 5
    options += "--events", "live.jsonl", "--model", "live.json"
    header, *lines = (line for block in _events(n_warm + n_timed) for line in block)
    waits = []
    with subprocess.Popen(command(*options), cwd=folder, **PIPES) as process:
        process.stdin.write(header)
        for line in lines:
            start = time.perf_counter()
            process.stdin.write(line)
            process.stdin.flush()
            for _ in range(1 if waits else 2):  # the first answer follows the header
                process.stdout.readline()
            waits.append(1000 * (time.perf_counter() - start))
    median, slow = np.percentile(waits[n_warm:], [50, 99]).tolist()
    print(f"\n### One event at a time\n\n- the median answer takes {median:.2f} ms")
    print_target("the 99th percentile in ms", slow, high=5)


def changes(folder, seeds=range(5)):
    rows = []
    for seed in seeds:
        events = folder / f"sea-{seed}.jsonl"
        summary(STREAMS / "sea.csv.gz", "--seed", seed, "--events", events)
        entries = map(json.loads, events.read_text().splitlines())
        reports = [entry["row"] for entry in entries if entry["event"] == "change"]
        lags = [
            min((r - drift for r in reports if r > drift), default=10**6) for drift in SEA_DRIFTS
        ]
        rows.append((seed, *lags, len(reports) - sum(lag <= 1500 for lag in lags)))
    header = ["Seed", *(f"Rows after {drift:,}" for drift in SEA_DRIFTS), "Other reports"]
    print_table("Reports of change on SEA", header, rows)
    print()
    print_target("the latest report, in rows", max(max(row[1:-1]) for row in rows), high=1500)
    print_target("the most other reports", max(row[-1] for row in rows), high=2)
    counts = (_reports_in_order_and_shuffled(folder, name) for name in ("electricity", "bank"))
    header = ["Stream", "In its own order", "Shuffled, so without drift"]
    print_table("Reports of change on real streams", header, counts)


def _reports_in_order_and_shuffled(folder, name):
    original, shuffled = STREAMS / f"{name}.csv.gz", folder / f"{name}.csv"
    header, *lines = gzip.decompress(original.read_bytes()).splitlines()
    random.Random(0).shuffle(lines)
    shuffled.write_bytes(b"\n".join([header, *lines]))
    return name, *(summary(path)["concept_changes"] for path in (original, shuffled))


def updates(folder, names=("electricity", "sea", "bank")):
    def measure(every):
        runs = [summary(STREAMS / f"{name}.csv.gz", "--update-every", every) for name in names]
        speed = np.exp(np.mean([np.log(run["rows"] / run["learn_seconds"]) for run in runs]))
        return every, *(100 * run["accuracy"] for run in runs), float(speed)

    header = ["--update-every", *names, "Rows learned a second"]
    print_table(
        "Accuracy in % against --update-every", header, map(measure, (1, 10, 100, 1000, 10_000))
    )


def main():
    parts = {part.__name__: part for part in (kills, memory, latency, changes, updates)}
    summary(STREAMS / "chess.csv.gz")  # so that compiling is part of no measurement
    for name in sys.argv[1:] or parts:
        with tempfile.TemporaryDirectory() as folder:
            parts[name](Path(folder))


if __name__ == "__main__":
    main()
