"""A step's task: fit the method, and write its tables and manifest."""

import time
from collections.abc import Iterator
from contextlib import contextmanager

from featsift.engine.run import Run
from featsift.errors import InputError, quoted
from featsift.methods.base import Method
from featsift.progress import working
from featsift.schemas.manifest import Manifest
from featsift.statistics.projected import after


@contextmanager
def naming(step: Method) -> Iterator[None]:
    """Put the step's id before any complaint from within."""
    try:
        yield
    except InputError as error:
        raise InputError(f"step {quoted(step.name)}: {error}") from None


def run_step(run: Run, place: int) -> Manifest:
    """There must be a column left: after an empty selection the flow goes straight to publishing."""
    step, started = run.steps[place], time.perf_counter()
    with naming(step), working(step.name, 0):
        fit = step.fit(run.data)
    task = f"{place + 2:02d}-{step.name}"
    tables = {"scores": fit.scores.sort("rank"), **fit.tables}
    artifacts = {name: run.folder.write_table(f"{task}/{name}.parquet", table) for name, table in tables.items()}
    run.ledger.record(step, fit, time.perf_counter() - started, artifacts)
    run.data = after(run.data, fit.op)
    if step.materialize:
        run.ledger.steps[-1].artifacts["data"] = run.folder.write_table(f"{task}/data.parquet", run.features())
    return run.folder.write_manifest(run.ledger.manifest(), task)
