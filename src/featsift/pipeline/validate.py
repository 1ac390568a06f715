"""The validate task: check the rows, settle which columns can be features, and warn of leaks."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.dataset.gather import batch_rows, batches
from featsift.dataset.rows import Rows
from featsift.errors import InputError, counted, quoted
from featsift.models.evaluator import Evaluator
from featsift.pipeline.manifest_builder import ManifestBuilder
from featsift.pipeline.run import Run
from featsift.pipeline.step import naming
from featsift.reading.table import Table
from featsift.replay.encoding import Ints, column_type
from featsift.schemas.manifest import Manifest, RunWarning
from featsift.validation.failures import Failures, InvalidTable, find_failures, quarantined_rows
from featsift.validation.leaks import find_leaks
from featsift.validation.roles import fitting_rows
from featsift.validation.unusable import not_values, row_counters

FOLDER = "01-validate"


@dataclass(frozen=True)
class Validated:
    data: Dataset
    accepted: Ints
    failures: Failures


def validate(run: Run) -> Manifest:
    builder, folder = run.builder, run.folder
    try:
        found = validate_table(builder, run.table)
    except InvalidTable as error:
        artifact = folder.write_table(f"{FOLDER}/failures.parquet", error.failures.table)
        run.worth_keeping = True
        raise InputError(f"{error}\nEvery failure is in {quoted(folder.at(artifact.path))}.") from None
    if run.spec.evaluate:
        Evaluator.of(run.spec.evaluate, found.data)
    run.accepted, run.candidates, run.data = found.accepted, found.data, found.data
    tables = {"profile": _profile_table(found.data), "failures": found.failures.table}
    for name, table in tables.items():
        builder.artifacts[name] = folder.write_table(f"{FOLDER}/{name}.parquet", table)
    if len(found.accepted) < run.table.rows:
        columns, rows = list(run.table.schema), Rows(found.failures.rows)
        aside = (batch.frame for batch in batches(run.table, columns, rows, batch_rows(len(columns))))
        builder.artifacts["quarantine"] = folder.write_table(f"{FOLDER}/quarantine.parquet", aside)
    return folder.write_manifest(builder.manifest(), FOLDER)


def validate_table(builder: ManifestBuilder, table: Table) -> Validated:
    """Notes the target, the dropped columns and the warnings in the ledger. Raises `InvalidTable`."""
    spec = builder.spec
    # Looking for infinities takes a pass of its own, so it waits until something is known to be wrong.
    failures = find_failures(spec, table, finite=[])
    if failures.table.height:
        failures = find_failures(spec, table, finite=builder.selected)
    data, accepted, reasons, warnings = _screen(builder, table, failures)
    if data.columns and data.profile.infinite.any():
        infinite = np.unique(data.layout.owner[data.profile.infinite > 0])
        failures = find_failures(spec, table, finite=[data.columns[column] for column in infinite])
        data, accepted, reasons, warnings = _screen(builder, table, failures)
    reasons |= row_counters(data) if data.columns else {}
    data = data.only(name for name in data.columns if name not in reasons)
    if len(accepted) < table.rows:
        message = f"{counted(table.rows - len(accepted), 'row')} failed validation and were set aside."
        warnings.insert(0, RunWarning(code="quarantined", message=message))
    builder.target = data.target
    builder.drop("validate", reasons)
    builder.warnings += [*warnings, *find_leaks(data)]
    return Validated(data, accepted, failures)


def _screen(
    builder: ManifestBuilder, table: Table, failures: Failures
) -> tuple[Dataset, Ints, dict[str, str], list[RunWarning]]:
    spec = builder.spec
    accepted = np.delete(np.arange(table.rows), quarantined_rows(spec.validation, failures, table.rows))
    # The task stays as first guessed, since the default steps were chosen for it.
    first = builder.target
    rows, target, warnings = fitting_rows(
        spec.model_copy(update={"task": first.task}) if first else spec, table, accepted
    )
    target = target.model_copy(update={"guessed": first.guessed}) if target and first else target
    for step in spec.steps or ():
        with naming(step):
            step.check(target)
    text = {name for name in builder.selected if column_type(table.schema[name]) == "text"}
    data = Dataset(
        table=table,
        rows=rows,
        columns=tuple(sorted(builder.selected)),
        categorical=frozenset(text.union(spec.columns.categorical)),
        target=target,
        keep=frozenset(spec.columns.keep),
        fold_count=spec.cv.folds,
        seed=spec.seed,
    )
    reasons = not_values(data)
    return data.only(name for name in data.columns if name not in reasons), accepted, reasons, warnings


def _profile_table(data: Dataset) -> pl.DataFrame:
    numbers = dict.fromkeys(("min", "max", "mean", "std"), pl.Float64)
    schema = {"feature": pl.String, "missing": pl.Int64, "levels": pl.Int64, **numbers}
    if not data.columns:
        return pl.DataFrame(schema=schema)
    profile, first, counts = data.profile, data.layout.starts, data.level_counts(data.columns).tables
    missing, levels = len(data.rows) - profile.count[first], [None] * len(first)
    table = {"feature": data.columns, "missing": missing, "levels": levels}
    for column in np.flatnonzero(data.layout.categorical):
        seen = counts[data.columns[column]]
        missing[column] = seen.filter(pl.col("level").is_null())["count"].sum()
        levels[column] = seen.drop_nulls().height  # type: ignore[call-overload]
    is_number = ~data.layout.categorical & (profile.count[first] > 0)
    for name, values in zip(numbers, (profile.low, profile.high, profile.mean, np.sqrt(profile.variance)), strict=True):
        table[name] = np.where(is_number, values[first], np.nan)
    return pl.DataFrame(table, schema=schema, nan_to_null=True)
