"""What all tasks share: Prefect's cache is off, and only a passing failure to read or write is retried."""

import errno
from collections import deque
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.runtime import task_run
from prefect.states import Failed

from featsift.errors import GateError
from featsift.store.files import error_numbers

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

RETRY_SECONDS = [1.0, 5.0]
# Faults of a disk or a network file system that may pass, unlike a missing file or a refused permission.
PASSING = {errno.EIO, errno.ESTALE, errno.ETIMEDOUT, errno.EAGAIN, errno.EBUSY, errno.EMFILE, errno.ENFILE}

# The id of the newest task run. A server records task runs in order, so once it has this one it has them all.
newest: deque[str] = deque(maxlen=1)


def as_task(name: str, work: Callable[Arguments, Result], *, io: bool = False) -> Task[Arguments, Result]:
    """`io` marks work that mostly reads or writes, and can safely be done twice."""

    @wraps(work)
    def noted(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Result:
        newest.append(task_run.id)
        return work(*args, **kwargs)

    return Task(
        noted,
        name=name,
        task_run_name=name,
        # The pipeline reuses steps by their content; Prefect's cache would go by the arguments, and pickle the results.
        cache_policy=NO_CACHE,
        persist_result=False,
        retries=len(RETRY_SECONDS) if io else 0,
        retry_delay_seconds=RETRY_SECONDS,
        retry_condition_fn=_failed_on_io,
    )


def _failed_on_io(task: object, task_run: object, state: State[Any]) -> bool:
    error: object = state.data
    # The readers report a file that cannot be read as an InputError, so the cause is looked at too.
    return isinstance(error, OSError) or (isinstance(error, Exception) and not PASSING.isdisjoint(error_numbers(error)))


def held(error: GateError) -> State[Any]:
    """The state of a task or flow that a gate held back. Its type is FAILED, and asking for its result raises."""
    return Failed(name="Held", message=str(error), data=error)
