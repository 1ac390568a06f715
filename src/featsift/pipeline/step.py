"""A step's task: fit the method, and write its tables and manifest."""

import time
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path

from featsift.dataset.projected import after
from featsift.errors import InputError, quoted
from featsift.execution.progress import working
from featsift.methods.base import Fit, Method
from featsift.pipeline.journal import FileJournal
from featsift.pipeline.reuse import offer, reuse, step_key
from featsift.pipeline.run import Run
from featsift.schemas.manifest import Artifact, Manifest
from featsift.store.output import JOURNALS, DiskOutput


@contextmanager
def naming(step: Method) -> Iterator[None]:
    """Put the step's id before any complaint from within."""
    try:
        yield
    except InputError as error:
        raise InputError(f"step {quoted(step.name)}: {error}") from None


def run_step(run: Run, index: int) -> Manifest:
    """There must be a column left: after an empty selection the flow goes straight to publishing."""
    step, started = run.steps[index], time.perf_counter()
    if index == 0 and run.spec.prefer_published and run.published is not None:
        published = frozenset(run.published.selected)
        run.data, run.candidates = (replace(data, published=published) for data in (run.data, run.candidates))
    task, key = f"{index + 2:02d}-{step.name}", step_key(run, index)
    reused = reuse(run, key, task)
    fit, artifacts = reused or _fit(run, step, key, task)
    offer(run, key, fit, artifacts)
    run.worth_keeping = True
    run.builder.record(step, fit, time.perf_counter() - started, artifacts, cached=reused is not None)
    run.data = after(run.data, fit.op)
    if step.materialize:
        run.builder.steps[-1].artifacts["data"] = run.folder.write_table(f"{task}/data.parquet", run.features())
    return run.folder.write_manifest(run.builder.manifest(), task)


def _fit(run: Run, step: Method, key: str, task: str) -> tuple[Fit, dict[str, Artifact]]:
    on_disk = isinstance(run.output, DiskOutput)
    journal = FileJournal(Path(run.output.at(JOURNALS), key) if on_disk else run.folder.path / key, run.watch)
    with naming(step), working(step.name, 0):
        fit = step.fit(replace(run.data, journal=journal))
    run.watch.check()
    tables = {"scores": fit.scores.sort("rank"), **fit.tables}
    artifacts = {name: run.folder.write_table(f"{task}/{name}.parquet", table) for name, table in tables.items()}
    journal.remove()
    return fit, artifacts
