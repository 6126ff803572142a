import json
import socket
import subprocess
import sys
import time
from contextlib import ExitStack, nullcontext
from dataclasses import replace

import numpy as np
import pytest
from distributed import Client
from msgspec import structs

from evorules import InputError
from evorules._data.labels import as_labels
from evorules._data.tabulate import as_table
from evorules._evaluation import runner
from evorules._evaluation.data import Data
from evorules._evaluation.runner import TrialRunner
from evorules._evaluation.splits import Scheme
from evorules._evaluation.trials import HoldOutTrial
from evorules._formulas.paper_methods import GP
from tests.conftest import environment

X = np.random.default_rng(0).normal(size=(80, 2000))
DATA = Data(as_table(X), as_labels(X[:, 0] > 0.5))
TRIAL = HoldOutTrial(GP(population_size=64, generations=5), Scheme(), 0, 0, keep_predictions=True)
TASKS = [(DATA, replace(TRIAL, number=number)) for number in range(24)]


class Memory:
    def __init__(self):
        self.kept, self.n_put = {}, 0

    def get(self, key):
        return self.kept.get(key)

    def put(self, key, outcome):
        self.kept[key] = outcome
        self.n_put += 1


def results(tasks=TASKS, after_each=lambda done, total: None, **options):
    [outcomes] = TrialRunner(progress=lambda _: nullcontext(after_each), **options).run("", [tasks])
    return [repr(structs.replace(outcome, seconds=0)) for outcome in outcomes]


@pytest.fixture(scope="module")
def serial():
    outcomes = results()
    assert len(set(outcomes)) == len(TASKS)
    return outcomes


def test_two_local_workers_give_the_serial_results(serial):
    assert results(jobs=2) == serial


def test_an_interrupted_run_goes_on_where_it_stopped(serial):
    def interrupt(done, total):
        if done == 5:
            raise KeyboardInterrupt

    store = Memory()
    with pytest.raises(KeyboardInterrupt):
        results(folder=store, after_each=interrupt)
    assert store.n_put == 5
    assert results(folder=store) == serial
    assert store.n_put == len(TASKS)


def test_a_kept_trial_is_not_reused_for_other_data_settings_seed_or_code(monkeypatch):
    store = Memory()
    tasks = [
        (DATA, TRIAL),
        (replace(DATA, table=as_table(X + 1e-9)), TRIAL),
        (replace(DATA, labels=as_labels(X[:, 1] > 0.5)), TRIAL),
        (replace(DATA, groups=np.arange(80) // 2), TRIAL),
        (replace(DATA, weights=np.arange(1.0, 81)), TRIAL),
        (DATA, replace(TRIAL, settings=replace(TRIAL.settings, generations=6))),
        (DATA, replace(TRIAL, seed=1)),
    ]
    for task in tasks * 2:
        results([task], folder=store)
    assert store.n_put == len(tasks)
    monkeypatch.setattr(runner, "_code_digest", lambda: "another release")
    results(tasks[:1], folder=store)
    assert store.n_put == len(tasks) + 1


def test_a_damaged_record_is_made_again(serial, tmp_path):
    store = runner.TrialFolder(tmp_path, print)
    results(TASKS[:1], folder=store)
    [record] = tmp_path.iterdir()
    record.write_bytes(record.read_bytes()[:-3])
    assert results(TASKS[:1], folder=store) == serial[:1]


@pytest.fixture
def dask_cluster(tmp_path):
    """A real scheduler's address, and its two worker processes."""
    loopback = ["--host", "127.0.0.1", "--no-dashboard", "--dashboard-address", "127.0.0.1:0"]
    contact = tmp_path / "scheduler.json"
    # Dask's memory manager may drop an idle copy of a table, which is then fetched again.
    env = environment(DASK_DISTRIBUTED__SCHEDULER__ACTIVE_MEMORY_MANAGER__START="False")
    with ExitStack() as stack:

        def start(*arguments):
            command = [sys.executable, "-m", "dask", *arguments, *loopback]
            process = stack.enter_context(subprocess.Popen(command, env=env, cwd=tmp_path))
            stack.callback(process.kill)
            return process

        scheduler = start("scheduler", "--port", "0", "--scheduler-file", contact)
        while not (contact.exists() and contact.read_text().endswith("}")):
            assert scheduler.poll() is None
            time.sleep(0.1)
        address = json.loads(contact.read_text())["address"]
        workers = [start("worker", address, "--nthreads", "1", "--no-nanny") for _ in range(2)]
        with Client(address, set_as_default=False) as client:
            client.wait_for_workers(2, timeout=120)
        yield address, scheduler, workers


def test_a_real_cluster_gives_the_serial_results_whatever_befalls_it(
    dask_cluster, serial, monkeypatch
):
    address, scheduler, workers = dask_cluster

    def killing(process):
        return lambda done, total: done == 3 and process.kill()

    assert results(scheduler=address) == serial
    with Client(address, set_as_default=False) as client:
        fetches = client.run(lambda dask_worker: dask_worker.state.transfer_incoming_count_total)
    assert sorted(fetches.values()) == [0, 1]

    assert results(scheduler=address, after_each=killing(workers[0])) == serial
    assert workers[0].wait() < 0

    with monkeypatch.context() as patch:
        patch.setattr(runner, "_code_digest", lambda: "another release")
        with pytest.raises(InputError, match="a worker has another version"):
            results(TASKS[:1], scheduler=address)

    monkeypatch.setattr(runner, "_SECONDS_TO_CONNECT", 2)
    with pytest.raises(ConnectionError, match="lost its scheduler"):
        results(scheduler=address, after_each=killing(scheduler))


def test_an_address_without_a_scheduler_is_named(monkeypatch):
    monkeypatch.setattr(runner, "_SECONDS_TO_CONNECT", 0.3)
    with socket.socket() as ours:
        ours.bind(("127.0.0.1", 0))
        address = "tcp://{}:{}".format(*ours.getsockname())
        with pytest.raises(InputError, match=f"cannot reach a Dask scheduler at {address}"):
            results(scheduler=address)
