"""The user's own Pandera schema, checked batch by batch."""

import importlib
import runpy
from collections.abc import Sequence
from copy import deepcopy
from pathlib import Path
from typing import Any

import pandera.polars as pa
import polars as pl
from pandera.errors import SchemaDefinitionError, SchemaErrors

from featsift.dataset.gather import Batch
from featsift.errors import InputError, printable, quoted, suggestion
from featsift.execution.serialisation import Shared
from featsift.lazy import lazy
from featsift.reading.table import Table
from featsift.replay.contracts import checking_data
from featsift.replay.encoding import present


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


class OwnSchema(Shared):
    """A schema may hold functions that do not pickle, so each process loads it for itself."""

    def __init__(self, reference: str) -> None:
        self._reference = reference

    def __getstate__(self) -> dict[str, Any]:
        return {"_reference": self._reference}

    def files_read(self) -> Sequence[Path]:
        module = self._reference.rpartition(":")[0]
        return [Path(module)] if module.endswith(".py") else []

    @lazy
    def schema(self) -> pa.DataFrameSchema:
        return load_schema(self._reference)

    @lazy
    def _for_batches(self) -> pa.DataFrameSchema:
        return _reporting_every_failure(self.schema)

    def failures(self, batch: Batch) -> list[pl.DataFrame]:
        """All but those of `unique`, which no one batch can settle."""
        frame = pl.DataFrame([present(one).alias(one.name) for one in batch.frame])
        try:
            with checking_data():
                self._for_batches.validate(frame, lazy=True)
        except SchemaErrors as errors:
            found = errors.failure_cases.select(
                row=pl.col("index").cast(pl.Int64) + batch.indices.start + 1,
                column=pl.when(pl.col("column").is_in(frame.columns)).then("column"),
                rule="check",
                value="failure_case",
            )
            return [found]
        except (pl.exceptions.PolarsError, SchemaDefinitionError) as error:
            raise InputError(f"validation.schema cannot be checked on this table: {error}") from None
        return []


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
