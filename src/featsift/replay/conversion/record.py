"""A column's conversion, as data. Reading decides it, and `values.py` and `replay/sql` carry it out."""

from functools import cache
from typing import Any, Literal

from pydantic import BaseModel, ConfigDict, Field, SerializerFunctionWrapHandler, model_serializer

from featsift.replay.encoding import ColumnType

ReadAs = Literal[
    "text", "label", "integer", "float", "boolean", "date", "datetime", "utc", "time", "month", "duration", "nested"
]


class Conversion(BaseModel):
    # A key from a later release would change the values, so it is refused and not passed over.
    model_config = ConfigDict(frozen=True, extra="forbid", allow_inf_nan=False)

    to: ReadAs = Field(description="What the values are read as. `label` spells a number or a boolean as text.")
    stored: Literal["cells", "text", "typed"] = Field(
        "cells",
        description="How the run's table held the column: as the cells of a file without types, as text in a table "
        "with types, or in another type. Text that stays text is trimmed only if it came from cells.",
    )
    null_values: tuple[str, ...] = Field((), description="The spec's `input.null_values`.")
    codes: tuple[float, ...] = Field((), description="Numbers that the run found to mean missing in this column.")
    decimal: Literal[".", ","] = Field(".", description="The decimal mark.")
    grouped: bool = Field(False, description="Whether some numbers had marks between groups of digits.")
    unit: str | None = Field(None, description="The unit to remove. Empty for amounts with none, such as `(1.50)`.")
    bounds: bool = Field(False, description="Whether a limit such as `<0.5` is read as its number.")
    day_first: bool = Field(True, description="Whether 01/02/2024 is 1 February.")
    iso: bool = Field(True, description="Whether dates and times were written as in `2024-02-01 13:45:00`.")

    @model_serializer(mode="wrap")
    def _without_defaults(self, serialize: SerializerFunctionWrapHandler) -> Any:
        """A manifest may hold thousands of these."""
        fields = Conversion.model_fields
        return {key: value for key, value in serialize(self).items() if getattr(self, key) != fields[key].default}


@cache
def as_stored(kind: ColumnType) -> Conversion:
    """For a column of this type that the run took as it was."""
    return Conversion(to="datetime" if kind == "temporal" else kind, stored="text" if kind == "text" else "typed")
