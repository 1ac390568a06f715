"""A run's own functions, called on a frame in memory, with nothing written."""

import time
from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from typing import Any

import numpy as np
import polars as pl

from featsift.dataset.cache import Cache
from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Folds, Split
from featsift.dataset.projected import after
from featsift.errors import InputError
from featsift.pipeline.fingerprint import frame_fingerprint
from featsift.pipeline.load import find_target, with_steps
from featsift.pipeline.manifest_builder import ManifestBuilder
from featsift.pipeline.step import naming
from featsift.pipeline.validate import validate_table
from featsift.reading.table import FrameTable
from featsift.replay.encoding import NUMERIC_TYPES, Ints, as_floats, column_type
from featsift.schemas.manifest import Input, Manifest, TargetRecord, Task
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
    table, started = FrameTable(frame), datetime.now(UTC)
    target = find_target(spec, table)
    if target is not None:
        target = target.model_copy(update={"task": _task(spec, target, frame[target.name])})
    source = Input(path=None, rows=table.rows, fingerprint=frame_fingerprint(frame), columns=[])
    types = {name: column_type(dtype) for name, dtype in table.schema.items()}
    builder = ManifestBuilder(with_steps(spec, target), new_run_id(started), source, types, target, started)
    data = validate_table(builder, table).data
    data = data if splits is None else _with_splits(data, splits)
    scores = {}
    for step in builder.spec.steps or ():
        if data.columns:
            begun = time.perf_counter()
            with naming(step):
                fit = step.fit(data)
            builder.record(step, fit, time.perf_counter() - begun, {})
            scores[step.name], data = fit.scores.sort("rank"), after(data, fit.op)
    return builder.manifest(), scores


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
            f"cv parts the rows in {kinds.shape[1]:,} ways, and the limit is {MOST_PARTS}. Use fewer splits, or KFold."
        )
    parts = [tuple(np.flatnonzero(side).tolist()) for side in kinds]
    usable = [Split(train, test) for train, test in zip(parts[::2], parts[1::2], strict=True) if train and test]
    cache = Cache()
    cache.put("folds", (), Folds(part, tuple(usable)))
    return replace(data, cache=cache, fold_count=len(splits))
