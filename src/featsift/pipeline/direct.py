"""A whole run, without Prefect."""

import os
from collections.abc import Mapping

from featsift.execution.dask_setup import on_dask
from featsift.pipeline.evaluate import evaluate
from featsift.pipeline.load import load
from featsift.pipeline.publish import publish
from featsift.pipeline.run import Run
from featsift.pipeline.step import run_step
from featsift.pipeline.validate import validate
from featsift.reading.load import load_python
from featsift.schemas.manifest import Manifest
from featsift.spec.read import Overrides, SpecSource, read_spec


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
    checked = read_spec(spec, overrides)
    with on_dask(checked.dask), Run(checked, frame) as current:
        load(current)
        validate(current)
        for index in range(len(current.steps)):
            if current.data.columns:
                run_step(current, index)
        if current.spec.evaluate:
            evaluate(current)
        return publish(current)
