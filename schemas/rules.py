"""The spec's `validation`: what must hold of the table before anything is fitted."""

from typing import Literal, Self

import polars as pl
from pydantic import Field, model_validator

from featsift.settings import ColumnName, ColumnNames, Settings

# The columns of a table of failures. `row` counts from 1, and is null where a whole column or the table fails.
FAILURE_COLUMNS = {"row": pl.Int64, "column": pl.String, "rule": pl.String, "value": pl.String}
# In characters. Levels and classes are written into manifests and reports, where one huge cell would fill the file.
LONGEST_LEVEL = 1000


class ColumnRules(Settings):
    type: Literal["number", "integer", "float", "boolean", "text", "temporal"] | None = Field(
        None, description="`integer` means whole values, and `float` or `number` any number."
    )
    nullable: bool = Field(True, description="Whether a value may be missing. NaN counts as missing.")
    min: int | float | str | None = Field(None, description="The least value: a number, or an ISO date.")
    max: int | float | str | None = Field(None, description="The greatest value.")
    allowed: tuple[bool | int | float | str, ...] | None = Field(None, description="The only values that may occur.")
    unique: bool = Field(False, description="No value may occur twice. Each repeat after the first fails.")

    @model_validator(mode="after")
    def _range_is_in_order(self) -> Self:
        if isinstance(self.min, int | float) and isinstance(self.max, int | float) and self.min > self.max:
            raise ValueError(f"min is {self.min}, which is above max, {self.max}.")
        return self


class Validation(Settings):
    columns: dict[ColumnName, ColumnRules] = Field({}, description="Rules by column. Each such column must exist.")
    required: ColumnNames = Field((), description="More columns that must exist.")
    min_rows: int | None = Field(None, ge=0, description="The fewest rows that the table may have.")
    max_rows: int | None = Field(None, ge=0, description="The most rows that the table may have.")
    pandera_schema: str | None = Field(
        None,
        alias="schema",
        pattern=r"^.+:\w+$",
        description="Your own Pandera schema for Polars, as `file.py:NAME` or `module:NAME`. That code is run.",
    )
    on_failure: Literal["fail", "quarantine"] = Field("fail", description="Stop, or set the bad rows aside and go on.")
    max_quarantined: float = Field(0.1, ge=0, le=1, description="The largest share of rows that may be set aside.")
