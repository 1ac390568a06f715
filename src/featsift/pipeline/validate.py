"""The validate stage: check the rows, settle which columns can be features, and examine the data."""

from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, replace
from operator import attrgetter

import numpy as np
import polars as pl

from featsift.dataset.dataset import Dataset
from featsift.dataset.dates import with_dates
from featsift.dataset.gather import for_each_batch
from featsift.dataset.projected import TableWithoutCodes
from featsift.dataset.rows import RowRange, Rows
from featsift.dataset.sampling import each_row_once
from featsift.errors import InputError, quoted, suggestion
from featsift.evaluation.judge import evaluator_for
from featsift.findings import Finding
from featsift.methods.selection import check_memory, naming
from featsift.pipeline.load import Source
from featsift.pipeline.run import Run
from featsift.validation.examine import examine
from featsift.validation.failures import Failures, InvalidTable, quarantined_rows
from featsift.validation.findings.far_values import FarValues, find_far_values, find_impossible_codes
from featsift.validation.findings.suspects import has_calendar
from featsift.validation.findings.task import find_task
from featsift.validation.streaming import divide
from featsift.validation.table_check import check_table
from featsift.validation.unusable import not_values, row_counters

FOLDER = "01-validate"
MOST_VALUES_CHECKED_AT_ONCE = 2_000_000


@dataclass(frozen=True)
class Validated(Source):
    data: Dataset  # as the first step sees it
    accepted: RowRange  # the rows that were not quarantined
    failures: Failures


@dataclass(frozen=True)
class _Screened:
    data: Dataset
    accepted: RowRange
    failures: Failures
    reasons: dict[str, str]  # why each column that cannot be a feature was dropped
    findings: list[Finding]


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
    published = run.published if run.spec.prefer_published else None
    preferred = (*published.selected, *published.outputs) if published else ()
    return replace(found, builder=builder, data=replace(found.data, published=frozenset(preferred)))


def validate_table(source: Source, folds_are_given: bool = False) -> Validated:
    """All of validation that writes nothing. Raises `InvalidTable`."""
    spec = source.builder.spec
    source = _without_codes(source, _declared_codes(source))
    impossible = find_impossible_codes(spec, source.table)
    source = _without_codes(source, impossible.codes)
    screened = _checked(source)
    far = find_far_values(screened.data, spec) if screened.data.columns else FarValues()
    source = _without_codes(source, far.codes)
    # The steps take outliers as missing, while the output keeps them.
    fitted = replace(source, table=TableWithoutCodes(source.table, far.outliers)) if far.outliers else source
    if far.codes or far.outliers:
        screened = _screen(fitted, screened.failures)
    findings = [*impossible.findings, *far.findings]
    counters = row_counters(each_row_once(screened.data)) if screened.data.columns else {}
    data = screened.data.only(name for name in screened.data.columns if name not in counters)
    if data.columns and (settled := find_task(data, spec)):
        screened = _screen(replace(fitted, builder=replace(fitted.builder, target=settled[0])), screened.failures)
        data, findings = screened.data.only(data.columns), [*findings, settled[1]]
    data, examined = examine(data, spec, folds_are_given)
    builder = replace(source.builder, target=data.target.record).without("validate", screened.reasons | counters)
    builder = builder.plus([*screened.findings, *findings, *examined])
    return Validated(source.table, builder, source.watch, data, screened.accepted, screened.failures)


def _declared_codes(source: Source) -> dict[str, Sequence[float]]:
    declared, types = source.builder.spec.validation.missing_codes, source.builder.types
    for name in declared:
        if name not in types:
            raise InputError(
                f"validation.missing_codes: the table has no column {quoted(name)}. {suggestion(name, types)}"
            )
        if types[name] not in ("integer", "float"):
            raise InputError(
                f"validation.missing_codes: column {quoted(name)} is {types[name]}. For text, use input.null_values."
            )
    return {name: codes for name, codes in declared.items() if codes}


def _without_codes(source: Source, codes: Mapping[str, Sequence[float]]) -> Source:
    if not codes:
        return source
    table = TableWithoutCodes(source.table, codes)
    return replace(source, table=table, builder=source.builder.with_missing_codes(codes))


def _checked(source: Source) -> _Screened:
    """A large table is spared a pass of its own for infinities, until something is known to be wrong with it."""
    table, spec, candidates = source.table, source.builder.spec, source.builder.candidates
    is_small = table.rows * len(candidates) <= MOST_VALUES_CHECKED_AT_ONCE
    failures = Failures(check_table(spec, table, finite=candidates if is_small else []))
    if failures.table.height and not is_small:
        failures = Failures(check_table(spec, table, finite=candidates))
    screened = _screen(source, failures)
    if not (data := screened.data).columns or not data.profile.infinite.any():
        return screened
    infinite = np.unique(data.layout.owner[data.profile.infinite > 0])
    return _screen(source, Failures(check_table(spec, table, finite=[data.columns[column] for column in infinite])))


def _screen(source: Source, failures: Failures) -> _Screened:
    table, builder, spec = source.table, source.builder, source.builder.spec
    accepted = RowRange(0, table.rows, quarantined_rows(spec.validation, failures, table))
    divided = divide(spec, table, accepted, builder.target)
    for step in spec.steps:
        with naming(step):
            step.check(divided.rows.target.record)
    text = {name for name in builder.candidates if builder.types[name] == "text"}
    data = Dataset(
        table=table,
        rows=divided.rows,
        folds=divided.folds,
        columns=tuple(sorted(builder.candidates)),
        categorical=frozenset(text.union(spec.columns.categorical)),
        keep=frozenset(spec.columns.keep),
        sets={name: label for label, members in spec.columns.sets.items() for name in members},
        table_order=tuple(table.schema),
        candidates=tuple(builder.candidates),
        known=frozenset(spec.columns.known),
        costs=spec.columns.costs,
        families=spec.columns.families,
        test_rows=divided.test_rows,
        seed=spec.seed,
    )
    time = None if spec.columns.time in (*spec.columns.ignore, *spec.columns.protected) else spec.columns.time
    data, reasons = with_dates(data, time, has_calendar(spec))
    reasons |= not_values(each_row_once(data))
    data = data.only(name for name in data.columns if name not in reasons)
    if data.columns:
        check_memory(spec.steps, data)
    return _Screened(data, accepted, failures, reasons, [*failures.findings(), *divided.findings])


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
