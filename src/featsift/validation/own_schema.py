"""The user's own Pandera schema, checked batch by batch."""

import importlib
import runpy
from collections.abc import Iterator

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaErrors

from featsift.dataset.gather import batch_rows
from featsift.errors import InputError, printable, quoted, suggestion
from featsift.reading.table import Table
from featsift.replay.encoding import present


def check_own_schema(reference: str, table: Table, unique: list[list[str]]) -> Iterator[pl.DataFrame]:
    """Every failure. The schema's unique columns are added to `unique`, since no one batch can settle them."""
    schema = _load(reference)
    together = [schema.unique] if isinstance(schema.unique, str) else schema.unique or []
    keys = [*([name] for name, column in schema.columns.items() if column.unique), together]
    unique += [names for names in keys if names and all(name in table.schema for name in names)]
    first = 1
    for batch in table.batches(list(table.schema), batch_rows(len(table.schema))):
        try:
            schema.validate(pl.DataFrame([present(one).alias(one.name) for one in batch]), lazy=True)
        except SchemaErrors as errors:
            cases: pl.DataFrame = errors.failure_cases
            yield cases.filter(~pl.col("check").is_in(["field_uniqueness", "multiple_fields_uniqueness"])).select(
                row=pl.col("index").cast(pl.Int64) + first,
                column=pl.when(pl.col("column").is_in(list(table.schema))).then("column"),
                rule="check",
                value="failure_case",
            )
        except pl.exceptions.PolarsError as error:
            raise InputError(f"validation.schema cannot be checked on this table: {error}") from None
        first += batch.height


def _load(reference: str) -> pa.DataFrameSchema:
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
