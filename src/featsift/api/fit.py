"""A run's own functions, called on a table in memory, with nothing written."""

from collections.abc import Mapping, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from hashlib import sha256
from typing import Any

import numpy as np
import polars as pl

from featsift.arrays import Ints, Sparse
from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import Folds
from featsift.errors import InputError
from featsift.inspection.explain import without_files
from featsift.methods.selection import fit_steps
from featsift.pipeline.input.opening import Opened
from featsift.pipeline.load import describe, in_memory
from featsift.pipeline.validate import validate_table
from featsift.reading.request import check_width
from featsift.reading.sparse_table import SparseTable
from featsift.reading.table import Table
from featsift.replay.encoding import NUMERIC_TYPES, as_floats, column_type
from featsift.replay.reference import Sample
from featsift.schemas.manifest import Manifest, sampled_columns, with_reference
from featsift.schemas.spec import Spec
from featsift.spec.read import check_spec
from featsift.store.run_folder import new_run_id
from featsift.validation.findings.proxies import find_proxies

Splits = Sequence[tuple[Ints, Ints]]


def fit_table(
    features: pl.DataFrame | Sparse,
    names: Sequence[str],
    document: Mapping[str, Any],
    splits: Splits | None,
    extras: Mapping[str, Sequence[pl.Series]],
) -> tuple[Manifest, dict[str, pl.DataFrame]]:
    """The manifest, and each step's scores. `extras` may have the columns of `y`, `sample_weight` and `groups`."""
    others, spec = _with_roles(names, document, extras)
    started, opened = datetime.now(UTC), _opened(features, names, others, spec)
    source = describe(spec, opened, None, new_run_id(started), started)
    validated = validate_table(source, folds_are_given=splits is not None)
    data = validated.data if splits is None else _with_splits(validated.data, splits)
    steps = fit_steps(validated.builder.spec.steps, data).steps
    scores = {fitted.step.name: fitted.fit.scores.sort("rank") for fitted in steps}
    builder = validated.builder.with_steps(steps)
    manifest = builder.plus(find_proxies(validated.data, builder.spec, builder.manifest().selected)).manifest()
    manifest = with_reference(manifest, _reference_rows(validated.table, sampled_columns(manifest)))
    return without_files(manifest, scores), scores


def _opened(features: pl.DataFrame | Sparse, names: Sequence[str], others: list[pl.Series], spec: Spec) -> Opened:
    """One table that holds the target, weights and groups too."""
    if isinstance(features, pl.DataFrame):
        return in_memory(features.hstack(others), spec)
    check_width(len(names), "X")
    opened = in_memory(pl.DataFrame(others), spec)
    table = SparseTable(features, names, opened.loaded.table.read([column.name for column in others]))
    fingerprint = sha256(f"{table.digest()} {opened.fingerprint}".encode()).hexdigest()
    return replace(opened, loaded=replace(opened.loaded, table=table), fingerprint=fingerprint)


def _reference_rows(table: Table, columns: Sequence[str]) -> pl.DataFrame:
    """Of a sparse table, only the rows that the reference would sample are made dense."""
    if isinstance(table, SparseTable):
        table = table.take(columns, Sample(columns, table.rows).chosen)
    return table.read(columns)


def _with_roles(
    features: Sequence[str], document: Mapping[str, Any], extras: Mapping[str, Sequence[pl.Series]]
) -> tuple[list[pl.Series], Spec]:
    """The target, weights and groups under names that no feature has, and the spec that gives them their roles."""
    names: dict[str, list[str]] = {role: [] for role in extras}
    taken, others = set(features), []
    for role, columns in extras.items():
        for column in columns:
            name = column.name
            while name in taken:
                name += "_"
            taken.add(name)
            others.append(column.alias(name))
            names[role].append(name)
    target: Any = names.get("y")
    if target and document["task"] == "survival":
        target = dict(zip(("time", "event"), target, strict=True))
    spec = check_spec({**document, "input": "(a table in memory)", "target": target}, "Selector")
    roles = {}
    for role, key in ("sample_weight", "weight"), ("groups", "group"):
        if role in names and getattr(spec.columns, key) is not None:
            raise InputError(f"both {role} and columns.{key} are given. Leave one out.")
        if role in names:
            roles[key] = names[role][0]
    weights = extras["sample_weight"][0] if "sample_weight" in extras else None
    if weights is not None and column_type(weights.dtype) in NUMERIC_TYPES and not as_floats(weights).any():
        raise InputError("sample_weight is zero on every row, so there is nothing to fit on.")
    return others, spec.model_copy(update={"columns": spec.columns.model_copy(update=roles)})


def _with_splits(data: Dataset, splits: Splits) -> Dataset:
    """The dataset with the caller's folds in place of its own."""
    rows = np.arange(data.table.rows)
    try:
        pairs = [
            (
                np.flatnonzero(np.isin(data.rows.index, rows[train])),
                np.flatnonzero(np.isin(data.rows.index, rows[test])),
            )
            for train, test in splits
        ]
    except IndexError as error:
        raise InputError(f"cv names rows that X does not have: {error}.") from None
    folds = Folds.of(pairs, len(data.rows), data.folds.count)
    if not folds.splits:
        raise InputError("cv gives no split that has both training and held-out rows.")
    return data.changed(folds=folds)
