"""Pieces of work on Dask's workers. Importing this module needs the `dask` extra."""

import os
import signal
import time
from collections import deque
from collections.abc import Callable, Iterator, Sequence
from itertools import cycle, islice
from typing import Any
from weakref import WeakKeyDictionary

from distributed import Client, Future, KilledWorker
from distributed.client import FutureCancelledError

from featsift.errors import InputError, quoted
from featsift.execution.parallel import Item, Result
from featsift.execution.serialisation import CannotTravel, Shared, deserialise, run_piece, serialise

NO_WORKER_SECONDS = 60
PIECES_AHEAD = 4  # for each thread of a worker


def dask_setup(worker: object) -> None:
    """Dask calls this in each worker that preloads this module."""
    signal.signal(signal.SIGINT, signal.SIG_IGN)


class DaskCluster:
    """Whatever a worker holds can be made again from the scheduler's graph, so losing one costs only time."""

    def __init__(self, client: Client) -> None:
        self._client: Any = client
        self._sent: WeakKeyDictionary[Shared, Future[Shared]] = WeakKeyDictionary()

    def worker_threads(self) -> list[str]:
        """A worker's address for each of its threads. Waits where there is none."""
        deadline = time.monotonic() + NO_WORKER_SECONDS
        while not (threads := self._client.nthreads()):
            if time.monotonic() > deadline:
                raise ConnectionError(f"dask: the scheduler has had no worker for {NO_WORKER_SECONDS} s. Start one.")
            time.sleep(0.1)
        return [worker for turn in range(max(threads.values())) for worker in threads if turn < threads[worker]]

    def map(self, work: Callable[[Item], Result], items: Sequence[Item]) -> Iterator[Result] | None:
        try:
            task, pieces = serialise(work), [serialise((item,)) for item in items]
            # With no table to read, the work is on numbers that are in this process already.
            if not (task.shared or pieces[0].shared):
                return None
            shared, *own = ([self._send(value) for value in one.shared] for one in (task, *pieces))
        except CannotTravel:
            return None
        submit, workers = self._client.submit, self.worker_threads()
        content = submit(bytes, task.content, pure=False)
        ahead = PIECES_AHEAD * len(workers)
        if len(workers) < len(items) <= ahead:
            # Neighbouring partitions go to one worker, since a long one is followed by a short one.
            workers = [workers[index * len(workers) // len(items)] for index in range(len(items))]
        futures = (
            # Left to itself the scheduler crowds the pieces onto the worker that holds their table.
            submit(
                run_piece, content, shared, piece.content, held, pure=False, workers=worker, allow_other_workers=True
            )
            for piece, held, worker in zip(pieces, own, cycle(workers))
        )
        return self._results(futures, ahead)

    def _results(self, futures: Iterator[Any], ahead: int) -> Iterator[Any]:
        """Work is submitted only so far ahead, so that results cannot pile up faster than they are used."""
        pending = deque(islice(futures, ahead))
        while pending:
            result = self._result(pending.popleft())
            pending.extend(islice(futures, 1))
            yield result

    def _send(self, value: Shared) -> "Future[Shared]":
        if value not in self._sent:
            for file in value.files_read()[:1]:
                self._check_visible(str(file))
            serialised = serialise(value)
            inner = [self._send(one) for one in serialised.shared]
            self._sent[value] = self._client.submit(deserialise, serialised.content, inner, pure=False)
        return self._sent[value]

    def _check_visible(self, file: str) -> None:
        for worker, exists in self._client.run(os.path.exists, file, on_error="ignore").items():
            if not exists:
                raise InputError(
                    f"dask: worker {quoted(worker)} cannot see {quoted(file)}. Workers read the table themselves, "
                    "so put `input` and `output` on storage that they all have at the same path."
                )

    def _result(self, future: Any) -> Any:
        while True:
            try:
                return future.result(timeout=1)
            except TimeoutError:
                if future.status == "error":
                    return future.result()
                self.worker_threads()
            except KilledWorker:
                raise ChildProcessError(
                    "dask: one piece of work ended several workers in turn. Give each worker more memory."
                ) from None
            except FutureCancelledError as error:
                raise ConnectionError(f"dask: the work was cancelled ({error.reason}). Run it again.") from None
