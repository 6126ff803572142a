"""Independent pieces of a search on threads. The kernels release the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextlib import AbstractContextManager
from functools import cache
from typing import TypeVar

from threadpoolctl import ThreadpoolController

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_threads(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> list[Result]:
    """The results are in the items' order, whatever `jobs` is.

    An error or Ctrl-C drops the pieces that have not begun and waits for the others, so each should
    take well under a second. joblib looks for results only every 10 ms, which is longer than many
    of these calls take.
    """
    if jobs == 1:
        return list(map(work, items))
    pool = ThreadPoolExecutor(jobs)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)


def one_blas_thread() -> AbstractContextManager[object]:
    """More would take cores that `jobs` did not grant, and round their sums in another order."""
    return _thread_pools().limit(limits=1, user_api="blas")


@cache
def _thread_pools() -> ThreadpoolController:
    """Finding them takes milliseconds. NumPy's, the only one that is used, is loaded by now."""
    return ThreadpoolController()
