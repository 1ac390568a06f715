"""How often each level of each categorical column occurs."""

from dataclasses import dataclass

import polars as pl

from featsift.dataset.gather import Batch
from featsift.replay.encoding import Level, as_levels

# Only the commonest levels get an indicator; the rest share the row of all zeros.
ENCODED_LEVELS = 64
# Counting stops here, so that free text cannot fill the memory.
MOST_LEVELS = 100_000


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
