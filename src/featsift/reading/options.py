"""The spec's `input`: where the table is, and whatever about its form should not be guessed."""

import io
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, field_validator, model_validator

from featsift.errors import quoted
from featsift.settings import ColumnName, Settings

Format = Literal["csv", "parquet", "excel", "ipc", "jsonl", "arff"]
DecimalMark = Literal[".", ","]
ThousandsMark = Literal[",", ".", " ", "'"]


def _as_texts(value: Any) -> Any:
    values = [] if value is None else value if isinstance(value, list | tuple) else [value]
    if any(item is None or isinstance(item, bool) for item in values):
        raise ValueError("YAML read one of these as null, true or false. Put it in quotes.")
    return [str(item) if isinstance(item, int | float) else item for item in values]


class InputOptions(Settings):
    path: str = Field(description="A file, a glob or a folder of Parquet files.")
    format: Format | None = Field(None, description="The kind of file. Default: by its first bytes, then its suffix.")
    separator: str | None = Field(None, description="The character between the cells of a CSV file. Default: guessed.")
    encoding: str = Field("utf-8", description="The encoding of a text file, such as cp1252 or utf-16. Never guessed.")
    decimal: DecimalMark | None = Field(None, description="The decimal mark. Default: guessed.")
    thousands: ThousandsMark | None = Field(None, description="The mark between groups of digits. Default: guessed.")
    null_values: Annotated[tuple[str, ...], BeforeValidator(_as_texts)] = Field(
        (), description="Values that mean missing in every column. NA, ? and the like already do among numbers."
    )
    header: bool | None = Field(
        None, description="Whether the table starts with its column names. False names them column_1, column_2, ..."
    )
    skip_rows: int | None = Field(None, ge=0, description="The number of lines above the table. Default: guessed.")
    skip_rows_after_header: int | None = Field(
        None, ge=0, description="The number of rows between the header and the data, such as a row of units."
    )
    transpose: bool | None = Field(None, description="Whether the file has a row, not a column, for each feature.")
    sheet: str | int | None = Field(
        None, description="A workbook's sheet, by name or by position from 1. Default: the first with a table."
    )
    day_first: bool | None = Field(None, description="Whether 01/02/2024 is 1 February. Default: guessed.")
    types: dict[ColumnName, Literal["number", "text"]] = Field(
        {}, description="Columns to read as numbers or as text, whatever they look like."
    )
    units: dict[ColumnName, str] = Field(
        {}, description="The unit to remove from a column's numbers, such as $. Default: one that all its cells have."
    )

    @field_validator("separator")
    @classmethod
    def _one_character(cls, separator: str | None) -> str | None:
        separator = "\t" if separator in ("\\t", "tab") else separator
        if separator is not None and (len(separator) != 1 or not separator.isascii() or separator in '"\r\n\0'):
            raise ValueError(
                f'{quoted(separator)} cannot separate cells. Give one ASCII character, such as ";", or tab.'
            )
        return separator

    @field_validator("encoding")
    @classmethod
    def _known_encoding(cls, encoding: str) -> str:
        try:
            io.TextIOWrapper(io.BytesIO(), encoding=encoding)
        except (LookupError, ValueError):
            raise ValueError(f"{quoted(encoding)} is no text encoding. Try utf-8, cp1252 or utf-16.") from None
        return encoding

    @model_validator(mode="after")
    def _distinct_marks(self) -> Self:
        if self.decimal is not None and self.decimal == self.thousands:
            raise ValueError(f"decimal and thousands are both {quoted(self.decimal)}. Change one.")
        return self
