"""The spec's `validation`: what must hold of the table before anything is fitted."""

from typing import Annotated, Literal

from pydantic import Field

from featsift.replay.rules import ColumnRules
from featsift.settings import ColumnName, ColumnNames, Settings


class Validation(Settings):
    columns: dict[ColumnName, ColumnRules] = Field({}, description="Rules by column. Each such column must exist.")
    missing_codes: dict[ColumnName, tuple[Annotated[float, Field(allow_inf_nan=False)], ...]] = Field(
        {}, description="By column, the numbers that mean missing. An empty list says that all its values are real."
    )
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
