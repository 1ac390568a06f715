"""The step stage: fit one method, or reuse an earlier fit, and write its tables and manifest."""

import time
from dataclasses import replace
from pathlib import Path

from featsift.execution.progress import working
from featsift.methods.base import Method
from featsift.methods.fit import Fit
from featsift.methods.selection import FittedStep, Selection, fit_step
from featsift.pipeline.publishing.features import features
from featsift.pipeline.resuming.journal import FileJournal
from featsift.pipeline.resuming.steps import offer, reuse, step_key
from featsift.pipeline.run import Run
from featsift.pipeline.validate import Validated
from featsift.schemas.manifest import Artifact
from featsift.store.output import JOURNALS, DiskOutput


def run_step(run: Run, validated: Validated, so_far: Selection, step: Method) -> FittedStep:
    started, index = time.perf_counter(), len(so_far.steps)
    task, key = f"{index + 2:02d}-{step.name}", step_key(run, validated, index)
    reused = reuse(run, key, task)
    fit, artifacts = reused or _fit(run, validated, so_far, step, key, task)
    offer(run, key, fit, artifacts)
    run.worth_keeping.set()
    fitted = FittedStep(step, fit, time.perf_counter() - started, artifacts, cached=reused is not None)
    if step.materialize:
        manifest = validated.builder.with_steps([*so_far.steps, fitted]).manifest()
        data = run.folder.write_table(f"{task}/data.parquet", features(validated, manifest))
        fitted = replace(fitted, artifacts={**artifacts, "data": data})
    run.folder.write_manifest(validated.builder.with_steps([*so_far.steps, fitted]).manifest(), task)
    return fitted


def _fit(
    run: Run, validated: Validated, so_far: Selection, step: Method, key: str, task: str
) -> tuple[Fit, dict[str, Artifact]]:
    on_disk = isinstance(run.output, DiskOutput)
    journal = FileJournal(Path(run.output.at(JOURNALS), key) if on_disk else run.folder.path / key, validated.watch)
    with working(step.name, 0):
        fit = fit_step(replace(so_far, data=replace(so_far.data, journal=journal)), step).fit
    validated.watch.check()
    tables = {"scores": fit.scores.sort("rank"), **fit.tables}
    artifacts = {name: run.folder.write_table(f"{task}/{name}.parquet", table) for name, table in tables.items()}
    journal.remove()
    return fit, artifacts
