"""How often each level of each categorical column occurs."""

from dataclasses import dataclass

import numpy as np
import polars as pl

from featsift.arrays import Ints, Mask
from featsift.dataset.gather import Batch
from featsift.replay.encoding import Level, as_levels

# Only the commonest levels get an indicator; the rest share the row of all zeros.
ENCODED_LEVELS = 64
# Counting stops here, so that free text cannot fill the memory.
MOST_LEVELS = 100_000
# In a column with more levels than this, one with under this share of the rows may be a person, and is never named.
MOST_NAMED_LEVELS, LEAST_NAMED_SHARE = 30, 0.05
HIDDEN_LEVEL = "(a rare level)"


def may_be_named(sizes: Ints) -> Mask:
    """From the count of rows of each of a column's levels."""
    return np.asarray((len(sizes) <= MOST_NAMED_LEVELS) | (sizes >= LEAST_NAMED_SHARE * sizes.sum()))


@dataclass(frozen=True)
class LevelCounts:
    tables: dict[str, pl.DataFrame]  # columns `level` and `count`; more than MOST_LEVELS rows means cut short

    @staticmethod
    def of(batch: Batch) -> "LevelCounts":
        return LevelCounts(
            {
                column.name: as_levels(column).alias("level").value_counts().cast({"count": pl.Int64})
                for column in batch.frame.iter_columns()
            }
        )

    def merge(self, other: "LevelCounts") -> "LevelCounts":
        return LevelCounts(
            {
                name: mine
                if mine.height > MOST_LEVELS
                else pl.concat([mine, other.tables[name]]).group_by("level").agg(pl.col("count").sum())
                for name, mine in self.tables.items()
            }
        )

    def commonest(self, name: str, most: int = ENCODED_LEVELS) -> list[Level]:
        """In alphabetical order, with None (missing) last."""
        top = self.tables[name].sort(["count", "level"], descending=[True, False], nulls_last=True).head(most)
        return top["level"].sort(nulls_last=True).to_list()

    def hidden(self, name: str) -> frozenset[str]:
        """The levels that no table or message may name."""
        table = self.tables[name]
        return frozenset(table["level"].filter(~may_be_named(table["count"].to_numpy())).drop_nulls())
