"""Keep scikit-learn's own warnings from the user. What matters in them is reported among the run's warnings."""

import warnings
from collections.abc import Iterator
from contextlib import contextmanager

from featsift.execution.parallel import in_worker_thread


@contextmanager
def quiet_solvers() -> Iterator[None]:
    """Other warnings pass on when the block ends. Only the outermost block acts, as filters are not thread-safe."""
    if in_worker_thread():
        yield
        return
    # A filter alone would not do: scikit-learn's forests clear the filters for a moment, on whichever thread they run.
    with warnings.catch_warnings(record=True) as caught:
        warnings.filterwarnings("ignore", module="sklearn")
        yield
    for one in caught:
        if "sklearn" not in one.filename:
            warnings.warn_explicit(one.message, one.category, one.filename, one.lineno)
