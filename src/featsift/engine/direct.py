"""A whole run, without Prefect."""

import os
from collections.abc import Mapping

from featsift.engine.cluster import on_dask
from featsift.engine.evaluate import evaluate
from featsift.engine.load import load
from featsift.engine.publish import publish
from featsift.engine.run import Run
from featsift.engine.specs import Overrides, SpecSource, read_spec
from featsift.engine.step import run_step
from featsift.engine.validate import validate
from featsift.reading.load import load_python
from featsift.schemas.manifest import Manifest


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
        for place in range(len(current.steps)):
            if current.data.columns:
                run_step(current, place)
        if current.spec.evaluate:
            evaluate(current)
        return publish(current)
