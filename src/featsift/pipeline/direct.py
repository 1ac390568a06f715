"""The order of a run's stages, and a whole run without Prefect."""

import os
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass
from functools import partial

from featsift.execution.dask_setup import on_dask
from featsift.findings import questions
from featsift.methods.base import Method
from featsift.methods.selection import FittedStep, Selection, fit_steps
from featsift.pipeline.evaluate import evaluate
from featsift.pipeline.load import Source, load
from featsift.pipeline.manifest_builder import ManifestBuilder
from featsift.pipeline.publish import Finished, publish
from featsift.pipeline.run import Run, start_run
from featsift.pipeline.step import run_step
from featsift.pipeline.validate import Validated, validate
from featsift.reading.load import load_python
from featsift.schemas.manifest import Manifest
from featsift.spec.overrides import Overrides
from featsift.spec.read import SpecSource, read_spec

# Told the selected columns as soon as they are known, since scoring them takes longer than choosing them.
selection_listener: ContextVar[Callable[[Sequence[str]], None] | None] = ContextVar("selection_listener", default=None)


@dataclass(frozen=True)
class Stages:
    """The flow passes Prefect tasks in place of the plain functions."""

    load: Callable[[Run], Source]
    validate: Callable[[Run, Source], Validated]
    step: Callable[[Run, Validated, Selection, Method], FittedStep]
    evaluate: Callable[[Run, Validated, ManifestBuilder], ManifestBuilder]
    publish: Callable[[Run, Validated, ManifestBuilder], Finished]


def run_stages(run: Run, stages: Stages) -> Finished:
    source = stages.load(run)
    with source.watch.blaming_changes():
        validated = stages.validate(run, source)
        builder = validated.builder
        if not questions(builder.warnings):
            selection = fit_steps(builder.spec.steps, validated.data, partial(stages.step, run, validated))
            builder = builder.with_steps(selection.steps)
            if run.spec.evaluate:
                if listener := selection_listener.get():
                    listener(builder.strongest_first(selection.replay().inputs))
                builder = stages.evaluate(run, validated, builder)
    return stages.publish(run, validated, builder)


@contextmanager
def started(source: SpecSource, overrides: Overrides | None) -> Iterator[Run]:
    """A run of the spec, whose `input` may be a table in memory."""
    frame = None
    if isinstance(source, Mapping) and not isinstance(
        source.get("input"), str | os.PathLike | Mapping | list | int | float | None
    ):
        frame, source = load_python(source["input"]), {**source, "input": "(a table in memory)"}
    spec = read_spec(source, overrides)
    with on_dask(spec.dask), start_run(spec, frame) as run:
        yield run


def run_direct(source: SpecSource, overrides: Overrides | None = None) -> Manifest:
    with started(source, overrides) as run:
        return run_stages(run, Stages(load, validate, run_step, evaluate, publish)).manifest
