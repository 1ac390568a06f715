"""The user's own Pandera schema, checked batch by batch."""

import importlib
import runpy
from collections.abc import Iterator
from copy import deepcopy
from typing import Any

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaDefinitionError, SchemaErrors

from featsift.dataset.gather import batch_rows
from featsift.errors import InputError, printable, quoted, suggestion
from featsift.reading.table import Table
from featsift.replay.encoding import present
from featsift.validation.contracts import checking_data


def unique_keys(schema: pa.DataFrameSchema, table: Table) -> list[list[str]]:
    """Each set of columns whose values, taken together, may not repeat."""
    outline = pl.LazyFrame(schema=table.schema)
    keys = [
        [name]
        for column in schema.columns.values()
        if column.unique
        for name in (outline.select(column.selector).collect_schema() if column.regex else [column.name])
    ]
    together: Any = [schema.unique] if isinstance(schema.unique, str) else schema.unique or []
    keys += together if any(isinstance(one, list) for one in together) else [together]
    # As in Pandera, a column that the table lacks is left out of its key.
    return [known for names in keys if (known := [name for name in dict.fromkeys(names) if name in table.schema])]


def check_own_schema(schema: pa.DataFrameSchema, table: Table) -> Iterator[pl.DataFrame]:
    """Every failure, except those of `unique`, which no one batch can settle."""
    schema, first = _reporting_every_failure(schema), 1
    for batch in table.batches(list(table.schema), batch_rows(len(table.schema))):
        try:
            with checking_data():
                schema.validate(pl.DataFrame([present(one).alias(one.name) for one in batch]), lazy=True)
        except SchemaErrors as errors:
            yield errors.failure_cases.select(
                row=pl.col("index").cast(pl.Int64) + first,
                column=pl.when(pl.col("column").is_in(list(table.schema))).then("column"),
                rule="check",
                value="failure_case",
            )
        except (pl.exceptions.PolarsError, SchemaDefinitionError) as error:
            raise InputError(f"validation.schema cannot be checked on this table: {error}") from None
        first += batch.height


def _reporting_every_failure(schema: pa.DataFrameSchema) -> pa.DataFrameSchema:
    """A copy without the options that make Pandera drop failing rows in silence, or list only some of them."""
    schema = deepcopy(schema)
    schema.unique = None
    for column in schema.columns.values():
        column.unique = False
    for part in (schema, *schema.columns.values()):
        part.drop_invalid_rows = False
        for check in part.checks:
            check.n_failure_cases = None
    return schema


def load_schema(reference: str) -> pa.DataFrameSchema:
    module, _, name = reference.rpartition(":")
    try:
        found = runpy.run_path(module) if module.endswith(".py") else vars(importlib.import_module(module))
    except Exception as error:
        raise InputError(f"validation.schema: {quoted(module)} cannot be loaded: {printable(repr(error))}") from None
    if name not in found:
        raise InputError(f"validation.schema: {quoted(module)} defines no {quoted(name)}. {suggestion(name, found)}")
    schema = found[name]
    if isinstance(schema, type) and issubclass(schema, pa.DataFrameModel):
        schema = schema.to_schema()
    if not isinstance(schema, pa.DataFrameSchema):
        raise InputError(
            f"validation.schema: {quoted(name)} should be a DataFrameSchema or DataFrameModel from pandera.polars."
        )
    return schema
