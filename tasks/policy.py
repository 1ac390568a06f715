"""What all tasks share: Prefect's cache is off, and only a failure to read or write is retried."""

from collections import deque
from collections.abc import Callable
from functools import wraps
from typing import Any, ParamSpec, TypeVar

from prefect import Task
from prefect.cache_policies import NO_CACHE
from prefect.client.schemas.objects import State
from prefect.runtime import task_run

Arguments = ParamSpec("Arguments")
Result = TypeVar("Result")

RETRY_SECONDS = [1.0, 5.0]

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
    return isinstance(state.data, OSError)
