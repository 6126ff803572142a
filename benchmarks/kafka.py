"""From librdkafka's mock cluster and back: records a second beside a file, and lone events."""

import gzip
import logging
import subprocess
import sys
import time
from contextlib import closing
from itertools import islice
from pathlib import Path
from tempfile import TemporaryDirectory

import numpy as np
import pandas as pd
from confluent_kafka import Consumer, Producer, TopicPartition

from benchmarks.data import DATA_DIR
from benchmarks.harness import median_ratio, print_note, print_table, print_target, run_parts
from benchmarks.mock_kafka import MockCluster
from evorules import AdaptiveRuleClassifier, StreamJob, StreamRunner

COLUMNS = {"id": "id", "target": "label", "time": "time"}
CHARGEBACKS = {"wait": "3d", "default_label": "legit", "positive": "fraud"}
# The mock cluster keeps 5 MB of each partition.
N_PARTITIONS, N_RECORDS = 4, 75_000


def payments(n_records):
    with gzip.open(DATA_DIR / "events" / "payments.jsonl.gz") as file:
        return list(islice(file, n_records))


def electricity():
    """Each row has its label, and is quick to learn, so the topics' share of the time is large."""
    rows = pd.read_csv(DATA_DIR / "streams" / "electricity.csv.gz").reset_index(names="id")
    return rows.to_json(orient="records", lines=True).encode().splitlines(keepends=True)


def config_for(cluster):
    return {"bootstrap.servers": cluster.brokers, "log_level": 0}


def new_cluster():
    cluster = MockCluster()
    for topic in ("feed", "scores"):
        cluster.create(topic, N_PARTITIONS)
    return closing(cluster)


def timed_job(source, predictions, n_records, columns, options):
    """Wall and CPU seconds until all answers are out and the checkpoint is saved, and then the
    accuracy and that of no change."""
    runner = StreamRunner(AdaptiveRuleClassifier(random_state=0), **options)
    with TemporaryDirectory() as folder:
        files = {"checkpoint": Path(folder, "state"), "predictions": predictions}
        start = np.array([time.perf_counter(), time.process_time()])
        job = StreamJob(runner, source, **files, **columns)
        for _ in job.steps():
            if job.is_live and runner.state.rows == n_records:
                job.stop()
        seconds = [time.perf_counter(), time.process_time()] - start
    scores = runner.state.scores()
    return [*seconds, 100 * scores.accuracy, 100 * scores.no_change_accuracy]


def file_and_topic(records, *settings, turns=3):
    """Speed and accuracy from a file and from a topic, no change, and the speeds' ratios."""
    with new_cluster() as cluster, TemporaryDirectory() as folder:
        file = Path(folder, "feed.jsonl")
        file.write_bytes(b"".join(records))
        producer, now = Producer(config_for(cluster)), int(1000 * time.time())
        for row, record in enumerate(records):
            producer.produce("feed", record, partition=row % N_PARTITIONS, timestamp=now + row)
        producer.flush()
        files = file, Path(folder, "scores.csv")
        topics = [f"kafka://{cluster.brokers}/{topic}" for topic in ("feed", "scores")]
        # The first only loads the kernels.
        _, *runs = (
            timed_job(*route, len(records), *settings)
            for route in [files, *[files, topics] * turns]
        )
    wall, cpu, accuracy, no_change = np.reshape(runs, (turns, 2, 4)).T
    sides = np.median([len(records) / wall, accuracy], axis=2).T.ravel().tolist()
    return len(records), *sides, no_change.item(0), median_ratio(*wall), median_ratio(*cpu)


def backlog():
    logging.getLogger("evorules").setLevel(logging.ERROR)
    rows = [
        ("payments", *file_and_topic(payments(N_RECORDS), COLUMNS, CHARGEBACKS)),
        ("electricity", *file_and_topic(electricity(), {"id": "id"}, {})),
    ]
    sides = ["File to file", "Accuracy", "Topic to topic", "Accuracy"]
    header = ["Feed", "Records", *sides, "No change", "Ratio", "By CPU time"]
    print_table("A backlog in Kafka", header, rows)
    print_note("In records a second. The CPU time includes the mock cluster's.")
    print_target("the lower ratio of topics to files", min(row[-2] for row in rows), low=0.5)


def latency(n_warm=20_000, n_timed=1000):
    """The command with its defaults. Each event is sent when the last has been answered."""
    records = payments(n_warm + 2 * n_timed)
    events = [record for record in records[n_warm:] if b'"label"' not in record][:n_timed]
    with new_cluster() as cluster, TemporaryDirectory() as folder:
        config = config_for(cluster)
        producer = Producer(config | {"linger.ms": 0})
        # Unlike a real broker, the mock always lets a fetch that finds nothing wait to its end.
        consumer = Consumer(config | {"group.id": "reader", "fetch.wait.max.ms": 1})
        consumer.assign([TopicPartition("scores", number, 0) for number in range(N_PARTITIONS)])
        command = [
            sys.executable,
            "-m",
            "evorules",
            "stream",
            f"kafka://{cluster.brokers}/feed",
        ]
        command += ["--predictions", f"kafka://{cluster.brokers}/scores", "--checkpoint", "state"]
        for name, value in (COLUMNS | CHARGEBACKS).items():
            command += [f"--{name.replace('_', '-')}", value]

        def milliseconds_to_answer(records):
            start = time.perf_counter()
            for record in records:
                producer.produce("feed", record)
            for _ in range(sum(b'"label"' not in record for record in records)):
                if consumer.poll(300) is None:
                    raise TimeoutError("an event got no answer")
            return 1000 * (time.perf_counter() - start)

        quiet = dict.fromkeys(["stdout", "stderr"], subprocess.DEVNULL)
        with closing(consumer), subprocess.Popen(command, cwd=folder, **quiet) as process:
            try:
                milliseconds_to_answer(records[:n_warm])
                waits = [milliseconds_to_answer([event]) for event in events]
            finally:
                process.terminate()
        producer.flush()
    median, slow = np.percentile(waits, [50, 99]).tolist()
    header = ["Events", "Median ms", "99th percentile"]
    print_table("Lone events through Kafka", header, [[len(waits), median, slow]])
    print_target("the 99th percentile in ms", slow, high=50)


if __name__ == "__main__":
    run_parts(backlog, latency)
