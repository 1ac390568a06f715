"""The validate stage: check the rows, settle which columns can be features, and warn of doubtful data."""

from collections.abc import Iterable
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.dataset.folds import make_folds
from featsift.dataset.gather import for_each_batch
from featsift.dataset.rows import RowRange, Rows
from featsift.errors import InputError, counted, printable, quoted
from featsift.evaluation.judge import evaluator_for
from featsift.findings import Finding
from featsift.methods.selection import check_memory, naming
from featsift.pipeline.load import Source
from featsift.pipeline.run import Run
from featsift.schemas.spec import Spec
from featsift.validation.copies import find_copies
from featsift.validation.failures import Failures, InvalidTable, quarantined_rows
from featsift.validation.findings.far_values import find_far_values
from featsift.validation.findings.leaks import find_leaks
from featsift.validation.findings.row_order import find_row_order
from featsift.validation.findings.suspects import excerpt
from featsift.validation.findings.task import find_task
from featsift.validation.precision import find_lost_precision
from featsift.validation.streaming import divide
from featsift.validation.table_check import check_table
from featsift.validation.unusable import not_values, row_counters, tick_boxes

FOLDER = "01-validate"
MOST_VALUES_CHECKED_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Validated(Source):
    data: Dataset  # as the first step sees it
    accepted: RowRange  # the rows that were not quarantined
    failures: Failures


def validate(run: Run, source: Source) -> Validated:
    folder, table = run.folder, source.table
    try:
        found = validate_table(source)
    except InvalidTable as error:
        artifact = folder.write_table(f"{FOLDER}/failures.parquet", error.failures.table)
        run.worth_keeping.set()
        raise InputError(f"{error}\nEvery failure is in {quoted(folder.at(artifact.path))}.") from None
    if settings := run.spec.evaluation:
        evaluator_for(settings, found.data)
    tables: dict[str, Iterable[pl.DataFrame]] = {
        "profile": [_profile_table(found.data)],
        "failures": [found.failures.table],
    }
    if len(found.accepted) < table.rows:
        tables["quarantine"] = for_each_batch(table, list(table.schema), Rows(found.failures.rows), attrgetter("frame"))
    artifacts = {name: folder.write_table(f"{FOLDER}/{name}.parquet", frames) for name, frames in tables.items()}
    builder = found.builder.plus(artifacts=artifacts)
    folder.write_manifest(builder.manifest(), FOLDER)
    preferred = run.published.selected if run.spec.prefer_published and run.published else ()
    return replace(found, builder=builder, data=replace(found.data, published=frozenset(preferred)))


def validate_table(source: Source) -> Validated:
    """All of validation that writes nothing. Raises `InvalidTable`."""
    table, builder, spec = source.table, source.builder, source.builder.spec
    candidates = builder.candidates
    # A large table is spared a pass of its own for infinities, until something is known to be wrong with it.
    is_small = table.rows * len(candidates) <= MOST_VALUES_CHECKED_AT_ONCE
    failures = Failures(check_table(spec, table, finite=candidates if is_small else []))
    if failures.table.height and not is_small:
        failures = Failures(check_table(spec, table, finite=candidates))
    data, accepted, reasons, warnings = _screen(source, failures)
    if data.columns and data.profile.infinite.any():
        infinite = np.unique(data.layout.owner[data.profile.infinite > 0])
        failures = Failures(check_table(spec, table, finite=[data.columns[column] for column in infinite]))
        data, accepted, reasons, warnings = _screen(source, failures)
    reasons |= row_counters(data) if data.columns else {}
    data = data.only(name for name in data.columns if name not in reasons)
    if data.columns and (settled := find_task(data, spec)):
        source = replace(source, builder=replace(builder, target=settled[0]))
        data, accepted, _, warnings = _screen(source, failures)
        data, warnings = data.only(name for name in data.columns if name not in reasons), [settled[1], *warnings]
    if data.columns:
        data, doubts = _examine(data, spec)
        warnings += doubts
    if len(accepted) < table.rows:
        row, column, rule, _ = failures.table.row(0)
        message = (
            f"{counted(table.rows - len(accepted), 'row')} failed validation and were set aside. The first is row "
            f"{row:,}, {'which' if column is None else f'where {quoted(column)}'} fails {printable(rule)}."
        )
        warnings.insert(0, Finding(code="quarantined", kind="handled", message=message))
    builder = replace(builder, target=data.target.record).without("validate", reasons)
    return Validated(table, builder.plus(warnings), source.watch, data, accepted, failures)


def _examine(data: Dataset, spec: Spec) -> tuple[Dataset, list[Finding]]:
    """The warnings about the data, and the dataset as the profile shows that it should be read and divided."""
    copies, repeated = find_copies(data, spec)
    warnings = [
        *find_leaks(data, spec),
        *find_far_values(data, spec),
        *find_lost_precision(data),
        # Copies that lie side by side would look like a series, or like groups.
        *(repeated or find_row_order(excerpt(data), spec)),
    ]
    if ticks := tick_boxes(data):
        data = data.changed(categorical=data.categorical | ticks)
    if copies is not None:
        rows = data.rows.changed(copies=copies)
        data = data.changed(rows=rows, folds=make_folds(rows, spec.cv.folds, spec.seed))
    return data, warnings


def _screen(source: Source, failures: Failures) -> tuple[Dataset, RowRange, dict[str, str], list[Finding]]:
    table, builder, spec = source.table, source.builder, source.builder.spec
    accepted = RowRange(0, table.rows, quarantined_rows(spec.validation, failures, table.rows))
    divided = divide(spec, table, accepted, builder.target)
    rows, folds, warnings = divided.rows, divided.folds, divided.findings
    for step in spec.steps:
        with naming(step):
            step.check(rows.target.record)
    text = {name for name in builder.candidates if builder.types[name] == "text"}
    data = Dataset(
        table=table,
        rows=rows,
        folds=folds,
        columns=tuple(sorted(builder.candidates)),
        categorical=frozenset(text.union(spec.columns.categorical)),
        keep=frozenset(spec.columns.keep),
        sets={name: label for label, members in spec.columns.sets.items() for name in members},
        table_order=tuple(table.schema),
        known=frozenset(spec.columns.known),
        costs=spec.columns.costs,
        families=spec.columns.families,
        test_rows=divided.test_rows,
        seed=spec.seed,
    )
    reasons = not_values(data)
    data = data.only(name for name in data.columns if name not in reasons)
    if data.columns:
        check_memory(spec.steps or (), data)
    return data, accepted, reasons, warnings


def _profile_table(data: Dataset) -> pl.DataFrame:
    numbers = dict.fromkeys(("min", "max", "mean", "std"), pl.Float64)
    schema = {"feature": pl.String, "missing": pl.Int64, "levels": pl.Int64, **numbers}
    if not data.columns:
        return pl.DataFrame(schema=schema)
    profile, first, counts = data.profile, data.layout.starts, data.level_counts(data.columns).columns
    missing, levels = len(data.rows) - profile.count[first], [None] * len(first)
    table = {"feature": data.columns, "missing": missing, "levels": levels}
    for column in np.flatnonzero(data.layout.categorical):
        seen = counts[data.columns[column]]
        missing[column] = seen[None]
        levels[column] = len(seen) - (None in seen)  # type: ignore[call-overload]
    is_number = ~data.layout.categorical & (profile.count[first] > 0)
    for name, values in zip(numbers, (profile.low, profile.high, profile.mean, np.sqrt(profile.variance)), strict=True):
        table[name] = np.where(is_number, values[first], np.nan)
    return pl.DataFrame(table, schema=schema, nan_to_null=True)
