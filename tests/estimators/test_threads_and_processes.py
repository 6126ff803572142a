"""A seed fixes the result wherever a fit runs, and Ctrl-C ends it."""

import multiprocessing
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from sklearn.base import clone
from sklearn.model_selection import cross_validate

from evorules._learning.threads import map_on_threads
from tests.conftest import ended_by_ctrl_c
from tests.estimators.conftest import NAMES, numbers, quick


def fitted_model(estimator):
    return clone(estimator).fit(*numbers(n_classes=3)).model_


def test_threads_change_nothing(estimator):
    serial = fitted_model(estimator)
    with ThreadPoolExecutor(2) as pool:
        models = pool.map(fitted_model, [estimator, clone(estimator).set_params(n_jobs=2)])
        assert list(models) == [serial, serial]


@pytest.mark.parametrize("source", [np.random.RandomState, np.random.default_rng])
def test_a_generator_may_give_the_seed(source):
    first, again, other = (quick("GPClassifier", random_state=source(s)) for s in (1, 1, 2))
    assert fitted_model(first) == fitted_model(again) != fitted_model(other)


@pytest.mark.skipif("fork" not in multiprocessing.get_all_start_methods(), reason="needs fork")
@pytest.mark.filterwarnings("ignore:.*multi-threaded.*fork:DeprecationWarning")
def test_fit_fork_fit():
    estimators = [quick(name, n_jobs=2) for name in NAMES]
    before = list(map(fitted_model, estimators))
    with multiprocessing.get_context("fork").Pool(1) as pool:
        assert pool.map_async(fitted_model, estimators).get(timeout=300) == before
    assert list(map(fitted_model, estimators)) == before


def test_worker_processes_give_the_serial_result():
    X, y = numbers()
    for name in NAMES:
        serial, parallel = (
            cross_validate(quick(name), X, y, cv=2, n_jobs=n_jobs, return_estimator=True)
            for n_jobs in (1, 2)
        )
        assert [e.model_ for e in parallel["estimator"]] == [e.model_ for e in serial["estimator"]]


HOURS_OF_WORK = {
    "IncrementalGEPClassifier": {"base_rules": 10_000, "generations": 300},
    "RuleClassifier": {"max_comparisons": 1000},
    "GPClassifier": {"generations": 1_000_000, "population_size": 2000},
    "TreeReuseClassifier": {"generations": 1_000_000, "population_size": 2000},
}


def all_end(but):
    """A thread that Ctrl-C met as it started cannot be joined, but it ends after its piece."""
    for _ in range(6000):
        if set(threading.enumerate()) <= but:
            return True
        time.sleep(0.01)
    return False


@pytest.mark.parametrize("n_jobs", [1, 2])
@pytest.mark.parametrize("name", HOURS_OF_WORK)
def test_ctrl_c_ends_a_fit_that_would_take_hours(name, n_jobs):
    X, y = numbers(50_000)
    # A tall table has kernels of its own, and the interrupt must meet the search, not the compiler.
    quick(name, n_jobs=n_jobs).fit(X, y)
    threads = set(threading.enumerate())
    with ended_by_ctrl_c():
        quick(name, n_jobs=n_jobs, **HOURS_OF_WORK[name]).fit(X, y)
    assert all_end(threads)


@pytest.mark.parametrize("jobs", [1, 2, 50])
def test_threads_keep_the_order_of_their_pieces(jobs):
    assert map_on_threads(str, range(20), jobs) == list(map(str, range(20)))
    assert map_on_threads(str, [], jobs) == []


@pytest.mark.parametrize("error", [KeyboardInterrupt, ValueError])
@pytest.mark.parametrize("failing", [0, 1])
def test_an_error_on_any_thread_drops_the_pieces_that_have_not_begun(error, failing):
    both_at_work, done = threading.Barrier(2), []

    def work(piece):
        if piece < 2:
            both_at_work.wait()
        if piece == failing:
            raise error
        time.sleep(0.05)
        done.append(piece)

    with pytest.raises(error):
        map_on_threads(work, range(1000), 2)
    assert 1 <= len(done) < 999


def test_ctrl_c_as_a_thread_starts_leaves_no_work_behind(monkeypatch):
    start, begun, done = threading.Thread.start, [], []

    def interrupted_start(thread):
        start(thread)
        raise KeyboardInterrupt

    def work(piece):
        begun.append(piece)
        time.sleep(0.05)
        done.append(piece)

    threads = set(threading.enumerate())
    monkeypatch.setattr(threading.Thread, "start", interrupted_start)
    with pytest.raises(KeyboardInterrupt):
        map_on_threads(work, range(1000), 2)
    assert all_end(threads)
    assert begun == done
    assert len(done) <= 1


def test_after_ctrl_c_a_stream_learner_goes_on():
    X, y = numbers(2_000_000)
    adaptive = quick("AdaptiveRuleClassifier").fit(X[:10], y[:10])
    with ended_by_ctrl_c():
        adaptive.partial_fit(X, y)
    assert adaptive.partial_fit(X[:500], y[:500]).score(X[:500], y[:500]) > 0.9
