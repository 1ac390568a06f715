"""The spec's `input`: where the table is, and whatever about its form should not be guessed."""

from pydantic import Field

from featsift.settings import Settings


class InputOptions(Settings):
    path: str = Field(description="A file, a glob or a folder of Parquet files.")
