"""One budget of cores, and one way to spread independent pieces of work over it."""

import os
import sys
import threading
from collections import deque
from collections.abc import Callable, Generator, Iterable, Iterator, Sequence
from concurrent.futures import Future, ThreadPoolExecutor
from contextlib import AbstractContextManager, contextmanager, nullcontext
from contextvars import ContextVar
from functools import lru_cache
from typing import Protocol, TypeVar

from threadpoolctl import ThreadpoolController

from featsift.execution.progress import working

Item = TypeVar("Item")
Result = TypeVar("Result")


class Cluster(Protocol):
    def worker_threads(self) -> Sequence[object]:
        """One for each piece that can run at once."""

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result] | None:
        """The results in order, or None where this work has to stay in this process."""


_worker = threading.local()
# Threads and Dask workers do not inherit this, so work that is already spread out is not spread a second time.
cluster: ContextVar[Cluster | None] = ContextVar("cluster", default=None)


@contextmanager
def spreading_over(workers: Cluster) -> Iterator[None]:
    token = cluster.set(workers)
    try:
        yield
    finally:
        cluster.reset(token)


def in_worker_thread() -> bool:
    return hasattr(_worker, "free_cores")


def threads() -> int:
    """The cores that the caller may use: all of them, or one where it is already a piece of spread work."""
    if in_worker_thread():
        return 1
    cores = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1
    limit = os.environ.get("OMP_NUM_THREADS", "")
    return min(cores, int(limit)) if limit.isdecimal() and int(limit) else cores


@lru_cache(maxsize=1)
def _native_pools(modules: int) -> ThreadpoolController:
    """Finding them takes longer than a small fit, so it is done again only once more modules have been imported."""
    return ThreadpoolController()


def _one_thread(library: str) -> AbstractContextManager[object]:
    limit: AbstractContextManager[object] = _native_pools(len(sys.modules)).select(user_api=library).limit(limits=1)
    return limit


def one_blas_thread() -> AbstractContextManager[object]:
    """For fits that run side by side, and for training a network, which magnifies how BLAS rounds by its threads."""
    return _one_thread("blas")


def one_openmp_thread() -> AbstractContextManager[object]:
    """OpenMP's threads spin while they wait, which is very slow on a busy machine. No other thread is affected."""
    return _one_thread("openmp")


@contextmanager
def _pool(count: int, initializer: Callable[[], None] | None = None) -> Iterator[ThreadPoolExecutor]:
    """Threads for a generator. It waits for them when it ends or fails, but not when its reader has left it.

    The garbage collector may close such a generator at any moment, even while `threading` holds the lock that waiting
    for a thread needs. The process would then hang.
    """
    pool, is_abandoned = ThreadPoolExecutor(count, initializer=initializer), False
    try:
        yield pool
    except GeneratorExit:
        is_abandoned = True
        raise
    finally:
        pool.shutdown(wait=not is_abandoned, cancel_futures=True)


def stream(work: Callable[[Item], Result], items: Iterable[Item], most: int | None = None) -> Iterator[Result]:
    """`map` on threads, in order, with only a few items in hand at a time.

    Within a piece of spread work it runs on that piece's thread, unless all the other pieces have ended. Five folds
    on two cores would otherwise leave a core idle for the whole of the fifth.
    """
    is_nested = in_worker_thread()
    cores = _worker.free_cores() if is_nested else threads()
    count = min(cores, most or cores)
    if count == 1:
        yield from map(work, items)
        return

    pending: deque[Future[Result]] = deque()
    last: list[Future[Result]] = []

    def start_worker() -> None:
        _worker.free_cores = lambda: cores if sum(not one.done() for one in last) == 1 else 1

    # The limit is the whole process's, so the outermost stream sets it for all.
    with _pool(count, start_worker) as pool, nullcontext() if is_nested else one_blas_thread():
        for item in items:
            pending.append(pool.submit(work, item))
            if len(pending) > count:
                yield pending.popleft().result()
        last.extend(pending)
        while pending:
            yield pending.popleft().result()


def read_ahead(items: Iterator[Item]) -> Generator[Item]:
    """The same items, of which none is None. A thread makes the next while the caller works on this one."""
    with _pool(1) as pool:
        coming = pool.submit(next, items, None)
        while (item := coming.result()) is not None:
            coming = pool.submit(next, items, None)
            yield item


def each(work: Callable[[Item], Result], items: Sequence[Item], label: str) -> list[Result]:
    """Run `work` on folds, subsamples or candidates side by side, showing progress. Results keep their order.

    On a cluster the pieces go to its workers, provided that they pickle, and get their rows from a `Dataset`.
    """
    workers, results = cluster.get(), []
    with working(label, len(items)) as advance:
        remote = workers.map(work, items) if workers and len(items) > 1 else None
        for result in remote or stream(work, items, len(items)):
            results.append(result)
            advance(1)
    return results
