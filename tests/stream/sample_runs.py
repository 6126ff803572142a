"""The runs behind `samples/`. Each is saved after `CUT` records, and then goes on to its end.

`python -m tests.stream.sample_runs N` adds the samples of a new format N, with what that release
went on to predict. Samples must open for ever, so never replace one.
"""

import json
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

import numpy as np

import evorules

SAMPLES = Path(__file__).parent / "samples"
CUT, END = 330, 420
GEP = "--method inc-gep2 --chunk-size 60 --base-rules 4 --set generations=10"
COMMANDS = {
    "adaptive-id": "--id id --target label --update-every 2",
    "adaptive-delay": "--ignore id --delay 25 --balanced",
    "gep-id": f"--id id --target label {GEP} --detector adwin",
    "gep-delay": f"--ignore id --delay 25 {GEP}",
}
ESTIMATORS = {
    "adaptive-python": evorules.AdaptiveRuleClassifier(random_state=3, class_weight={2: 3}),
    "gep-python": evorules.IncrementalGEPClassifier(random_state=3, chunk_size=180, generations=9),
}


def rows():
    for row in range(END):
        size, colour = row * 37 % 100, ("red", "green", "blue")[row * row % 7 % 3]
        label = "big" if size > 70 else "red" if colour == "red" else "plain"
        late = {"late": row % 5} if row > 100 else {}
        yield {"size": size, "colour": colour, **late}, "plain" if row % 23 == 5 else label


def write_input(name, n_records):
    """Labels by id come 20 events late, after one that has no event."""
    events = [{"id": f"e{n}", **row, "label": label} for n, (row, label) in enumerate(rows())]
    records = events
    if name.endswith("-id"):
        labels = [{"id": event["id"], "label": event.pop("label")} for event in events]
        pairs = (record for pair in zip(events[20:], labels, strict=False) for record in pair)
        records = [{"id": "unknown", "label": "big"}, *events[:20], *pairs]
    Path("in.jsonl").write_text("".join(json.dumps(r) + "\n" for r in records[:n_records]))
    return f"stream in.jsonl {COMMANDS[name]} --checkpoint state --json"


def python_input():
    X, y = zip(*rows(), strict=True)
    return list(X), np.array([["red", "plain", "big"].index(label) + 1 for label in y])


def _by_command(name, sample):
    def run(n_records, *more):
        line = [sys.executable, "-m", "evorules", *write_input(name, n_records).split(), *more]
        return json.loads(subprocess.check_output(line))

    run(CUT)
    shutil.copy("state", sample)
    summary = run(END, "--predictions", "p.csv")
    return {"summary": summary, "predictions": Path("p.csv").read_text().splitlines()}


def _by_python(name, sample):
    (X, y), estimator = python_input(), ESTIMATORS[name]
    estimator.partial_fit(X[:CUT], y[:CUT], classes=[1, 2, 3, 4]).save_checkpoint(sample)
    predictions = estimator.test_then_train(X[CUT:], y[CUT:]).tolist()
    return {"predictions": predictions, "rule": str(estimator.model_)}


if __name__ == "__main__":
    from contextlib import chdir

    for name in sys.argv[2:] or [*COMMANDS, *ESTIMATORS]:
        sample = SAMPLES.resolve() / f"format-{sys.argv[1]}-{name}.checkpoint"
        with tempfile.TemporaryDirectory() as folder, chdir(folder):
            sequel = (_by_command if name in COMMANDS else _by_python)(name, sample)
        sample.with_suffix(".json").write_text(json.dumps(sequel) + "\n")
