"""The order of a run's stages, and a whole run without Prefect."""

import os
import warnings
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial

from featsift.execution.dask_setup import on_dask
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
from featsift.spec.read import Overrides, SpecSource, lost_overrides, read_spec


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
        selection = fit_steps(validated.builder.spec.steps, validated.data, partial(stages.step, run, validated))
        builder = validated.builder.with_steps(selection.steps)
        if run.spec.evaluate:
            builder = stages.evaluate(run, validated, builder)
    return stages.publish(run, validated, builder)


def run(spec: SpecSource, overrides: Overrides | None = None) -> Manifest:
    """Run a spec, given as a YAML file or a mapping, and return the run's manifest.

    In a mapping, `input` may be a Polars, pandas or Arrow table. `overrides` holds dotted keys, as `--set` does.
    Raises `InputError` for a bad spec or table, and `GateError` where a gate holds the run back.
    """
    frame = None
    if isinstance(spec, Mapping) and not isinstance(
        spec.get("input"), str | os.PathLike | Mapping | list | int | float | None
    ):
        frame, spec = load_python(spec["input"]), {**spec, "input": "(a table in memory)"}
    for message in lost_overrides(overrides):
        warnings.warn(message, stacklevel=2)
    checked = read_spec(spec, overrides)
    with on_dask(checked.dask), start_run(checked, frame) as started:
        return run_stages(started, Stages(load, validate, run_step, evaluate, publish)).manifest
