"""The parameters of the methods that bin numbers."""

from pydantic import Field

from featsift.settings import Settings


class Binning(Settings):
    bins: int | None = Field(
        None, ge=2, le=250, description="Equally full bins for each number. Left out, more rows get more bins."
    )
    sample: int | None = Field(
        20_000, ge=100, description="Find the bins' edges on this many rows, or on all for null. All rows are counted."
    )
