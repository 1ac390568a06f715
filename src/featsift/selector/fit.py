"""A run's own functions, called on a frame in memory, with nothing written."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Folds, Split
from featsift.errors import InputError
from featsift.pipeline.load import describe, in_memory
from featsift.pipeline.selection import fit_steps
from featsift.pipeline.validate import validate_table
from featsift.replay.encoding import NUMERIC_TYPES, Ints, as_floats, column_type
from featsift.schemas.manifest import Manifest, TargetRecord, Task
from featsift.schemas.spec import Spec
from featsift.spec.read import check_spec
from featsift.store.run_folder import new_run_id

Splits = Sequence[tuple[Ints, Ints]]

# Statistics are kept for each set of rows that all splits treat alike.
MOST_PARTS = 256


def fit_frame(
    frame: pl.DataFrame, document: Mapping[str, Any], splits: Splits | None, **extras: pl.Series
) -> tuple[Manifest, dict[str, pl.DataFrame]]:
    """The manifest, and each step's scores. `extras` may be `y`, `sample_weight` and `groups`."""
    frame, spec = _joined(frame, document, extras)
    started = datetime.now(UTC)
    source = describe(spec, in_memory(frame), None, new_run_id(started), started)
    if (target := source.builder.target) is not None:
        target = target.model_copy(update={"task": _task(spec, target, frame[target.name])})
        source = replace(source, builder=replace(source.builder, target=target))
    validated = validate_table(source)
    data = validated.data if splits is None else _with_splits(validated.data, splits)
    steps = fit_steps(validated.builder.spec.steps or (), data).steps
    scores = {fitted.step.name: fitted.fit.scores.sort("rank") for fitted in steps}
    return validated.builder.with_steps(steps).manifest(), scores


def _joined(
    frame: pl.DataFrame, document: Mapping[str, Any], extras: Mapping[str, pl.Series]
) -> tuple[pl.DataFrame, Spec]:
    """One table that holds the target, weights and groups too, and the spec that gives them their parts."""
    names = {}
    for role, column in extras.items():
        name = column.name
        while name in frame:
            name += "_"
        frame, names[role] = frame.hstack([column.alias(name)]), name
    spec = check_spec({**document, "input": "(a table in memory)", "target": names.get("y")}, "Selector")
    roles = {}
    for role, key in ("sample_weight", "weight"), ("groups", "group"):
        if role in names and getattr(spec.columns, key) is not None:
            raise InputError(f"both {role} and columns.{key} are given. Leave one out.")
        if role in names:
            roles[key] = names[role]
    weights = extras.get("sample_weight")
    if weights is not None and column_type(weights.dtype) in NUMERIC_TYPES and not as_floats(weights).any():
        raise InputError("sample_weight is zero on every row, so there is nothing to fit on.")
    return frame, spec.model_copy(update={"columns": spec.columns.model_copy(update=roles)})


def _task(spec: Spec, target: TargetRecord, y: pl.Series) -> Task:
    """Whole numbers may be classes or amounts, and a small fold can tip the guess. Steps that serve one settle it."""
    other: Task = "regression" if target.task == "classification" else "classification"
    if not target.guessed or column_type(y.dtype) not in NUMERIC_TYPES or (as_floats(y) % 1 > 0).any():
        return target.task
    return target.task if all(target.task in step.serves for step in spec.steps or ()) else other


def _with_splits(data: Dataset, splits: Splits) -> Dataset:
    """The dataset with the caller's folds in place of its own."""
    rows = np.arange(data.table.rows)
    try:
        sides = np.array([np.isin(data.rows.index, rows[np.asarray(side)]) for split in splits for side in split])
    except IndexError as error:
        raise InputError(f"cv names rows that X does not have: {error}.") from None
    if len(splits) < 2:
        raise InputError("cv must give at least 2 splits.")
    kinds, part = np.unique(sides, axis=1, return_inverse=True)
    if kinds.shape[1] > MOST_PARTS:
        raise InputError(
            f"cv divides the rows in {kinds.shape[1]:,} ways, and the limit is {MOST_PARTS}. Use fewer splits."
        )
    parts = [tuple(np.flatnonzero(side).tolist()) for side in kinds]
    usable = [Split(train, test) for train, test in zip(parts[::2], parts[1::2], strict=True) if train and test]
    return data.changed(folds=Folds(part, tuple(usable), len(splits)))
