"""The spec's `input`: where the table is, and whatever about its form should not be guessed."""

import io
from collections.abc import Mapping
from typing import Annotated, Any, Literal, Self

from pydantic import BeforeValidator, Field, SecretStr, field_serializer, field_validator, model_validator

from featsift.errors import quoted
from featsift.passwords import without_passwords
from featsift.reading.database_url import FORMS, is_database
from featsift.settings import ColumnName, Settings

Format = Literal["csv", "parquet", "excel", "ipc", "json", "jsonl", "arff", "libsvm", "stata", "spss", "sas"]
DecimalMark = Literal[".", ","]
ThousandsMark = Literal[",", ".", " ", "'"]
# The options that say where the rows come from, and not how they are read.
SOURCE_OPTIONS = frozenset({"path", "database", "query", "version"})


def _as_texts(value: Any) -> Any:
    values = [] if value is None else value if isinstance(value, list | tuple) else [value]
    if any(item is None or isinstance(item, bool) for item in values):
        raise ValueError("YAML read one of these as null, true or false. Put it in quotes.")
    return [str(item) if isinstance(item, int | float) else item for item in values]


class InputOptions(Settings):
    path: str = Field("", description="A file, a glob, a folder of Parquet files or a Delta table.")
    database: SecretStr | None = Field(
        None, description="In place of `path`, a PostgreSQL or SQLite URL. `${NAME}` comes from the environment."
    )
    query: str | None = Field(None, description="The SELECT that gives the database's rows. `{date}` is a parameter.")
    version: int | None = Field(None, ge=0, description="The version of a Delta table. Default: the newest.")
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
    totals_row: bool | None = Field(
        None, description="Whether a row sums up the others, and is left out. Default: if its numbers are their sums."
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

    @property
    def location(self) -> str:
        """The path, or the database's URL without its password."""
        return self.path if self.database is None else str(without_passwords(self.database.get_secret_value()))

    @property
    def has_password(self) -> bool:
        """Whether one is typed into the URL, as opposed to named by `${NAME}`."""
        return self.database is not None and self.database.get_secret_value() != self.location

    @field_serializer("database")
    def _without_password(self, database: SecretStr | None) -> str | None:
        return None if database is None else self.location

    @model_validator(mode="before")
    @classmethod
    def _url_for_a_path(cls, given: Any) -> Any:
        """A database's URL may stand wherever a path does."""
        if isinstance(given, Mapping) and isinstance(path := given.get("path"), str) and is_database(path):
            return {key: value for key, value in given.items() if key != "path"} | {
                "database": given.get("database") or path
            }
        return given

    @model_validator(mode="after")
    def _one_source(self) -> Self:
        if self.database is None:
            if self.query is not None:
                raise ValueError(f"query needs a database in place of a path: {FORMS}.")
            if "path" not in self.model_fields_set:
                raise ValueError("path is needed, or else database and query. Add it.")
        elif not is_database(self.database.get_secret_value()):
            raise ValueError(f"database should be a URL such as {FORMS}.")
        elif self.path or self.version is not None:
            raise ValueError(f"database and {'path' if self.path else 'version'} do not go together. Remove one.")
        elif not (self.query or "").strip():
            raise ValueError("a database needs a query, such as --set 'input.query=select * from churn order by id'")
        return self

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
