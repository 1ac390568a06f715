"""Check a whole table, batch by batch: the spec's rules, those of the role columns, and the user's own schema."""

from collections.abc import Callable, Iterator, Sequence
from functools import partial
from itertools import chain

import pandera.polars as pa
import polars as pl

from featsift.dataset.gather import Batch, for_each_batch
from featsift.dataset.rows import RowRange
from featsift.reading.table import Table
from featsift.replay.contracts import Contract, as_failures, check_unique, holds, is_present
from featsift.replay.encoding import column_type
from featsift.schemas.spec import Spec
from featsift.statistics.centred import LARGEST
from featsift.validation.own_schema import OwnSchema, unique_keys


def check_table(spec: Spec, table: Table, finite: Sequence[str]) -> pl.DataFrame:
    """Every failure, as a row, column, rule and value. The target and the columns in `finite` may hold no infinity."""
    return as_failures(_failures(spec, table, finite))


def _failures(spec: Spec, table: Table, finite: Sequence[str]) -> Iterator[pl.DataFrame]:
    contract, validation = _contract(spec, table, finite), spec.validation
    yield contract.check_outline(table.rows)
    if contract.columns:
        yield from _in_batches(table, contract.columns, partial(_broken_rules, contract))
    keys = [[name] for name, rules in validation.columns.items() if rules.unique and name in table.schema]
    if validation.pandera_schema is not None:
        own = OwnSchema(validation.pandera_schema)
        keys += unique_keys(own.schema, table)
        yield from _in_batches(table, list(table.schema), own.failures)
    for names in keys:
        # No one batch can settle uniqueness, so these columns are read whole.
        yield from check_unique(table.read(names), names)


def _in_batches(
    table: Table, columns: Sequence[str], check: Callable[[Batch], list[pl.DataFrame]]
) -> Iterator[pl.DataFrame]:
    return chain.from_iterable(for_each_batch(table, columns, RowRange(0, table.rows), check))


def _broken_rules(contract: Contract, batch: Batch) -> list[pl.DataFrame]:
    return list(contract.check_rows(batch.frame, batch.indices.start + 1))


def _contract(spec: Spec, table: Table, finite: Sequence[str]) -> Contract:
    contract, validation, roles = Contract(table.schema), spec.validation, spec.columns
    size = f"it has {table.rows:,} rows"
    if validation.min_rows is not None:
        contract.add_size(f"min_rows {validation.min_rows:,}", pa.Check.ge(float(validation.min_rows)), size)
    if validation.max_rows is not None:
        contract.add_size(f"max_rows {validation.max_rows:,}", pa.Check.le(float(validation.max_rows)), size)
    for name in (*spec.target_columns, *validation.required):
        if name not in validation.columns:
            contract.require(name)
    contract.add_columns(validation.columns)
    floats = [name for name in (*finite, *spec.target_columns) if column_type(table.schema[name]) == "float"]
    contract.add_finite(floats, LARGEST)
    for role, column in ("group", roles.group), ("time", roles.time):
        if column is not None:
            contract.add(column, f"columns.{role}: present", is_present())
    if roles.weight is not None:
        usable = pl.first().cast(pl.Float64).is_between(0, LARGEST, "left").fill_null(False)
        contract.add(roles.weight, "columns.weight: present, finite and 0 or more", holds(usable))
    return contract
