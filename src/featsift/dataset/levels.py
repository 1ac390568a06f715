"""How often each level of each categorical column occurs."""

import heapq
from collections import Counter
from dataclasses import dataclass
from itertools import compress

import numpy as np

from featsift.dataset.gather import Batch
from featsift.replay.encoding import Level, each_as_levels
from featsift.replay.privacy import may_be_named

# Only the commonest levels get an indicator; the rest share the row of all zeros.
ENCODED_LEVELS = 64
# Counting stops here, so that free text cannot fill the memory.
MOST_LEVELS = 100_000
HIDDEN_LEVEL = "(a rare level)"


@dataclass(frozen=True)
class LevelCounts:
    """In plain dictionaries, because a Polars query for each of thousands of columns is slow."""

    columns: dict[str, Counter[Level]]  # None is missing; more than MOST_LEVELS entries means cut short

    @staticmethod
    def of(batch: Batch) -> "LevelCounts":
        columns = zip(batch.frame.columns, each_as_levels(batch.frame.get_columns()), strict=True)
        return LevelCounts({name: Counter(dict(levels.value_counts().rows())) for name, levels in columns})

    def merge(self, other: "LevelCounts") -> "LevelCounts":
        return LevelCounts(
            {name: own if len(own) > MOST_LEVELS else own + other.columns[name] for name, own in self.columns.items()}
        )

    def commonest(self, name: str, most: int = ENCODED_LEVELS) -> list[Level]:
        """In alphabetical order, with None (missing) last."""
        counts = self.columns[name]
        top = heapq.nsmallest(most, counts, key=lambda level: (-counts[level], _alphabetical(level)))
        return sorted(top, key=_alphabetical)

    def hidden(self, name: str) -> frozenset[str]:
        """The levels that no table or message may name."""
        counts = self.columns[name]
        named = may_be_named(np.array(list(counts.values())))
        return frozenset(level for level in compress(counts, ~named) if level is not None)


def _alphabetical(level: Level) -> tuple[bool, str]:
    return level is None, level or ""
