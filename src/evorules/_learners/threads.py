"""Independent pieces of a search on threads. The kernels release the GIL."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_on_threads(
    work: Callable[[Item], Result], items: Iterable[Item], jobs: int
) -> list[Result]:
    """`work` on each item, with the results in the items' order whatever `jobs` is.

    Ctrl-C waits for the pieces already running, so each should take well under a second.
    """
    if jobs == 1:
        return [work(item) for item in items]
    pool = ThreadPoolExecutor(jobs)
    try:
        return list(pool.map(work, items))
    finally:
        pool.shutdown(cancel_futures=True)
