"""The rules for one column, as plain data. A run checks them, and so does a replay. Reading them needs no Pandera."""

from typing import Literal, Self

import polars as pl
from pydantic import Field, model_validator

from featsift.settings import Settings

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
