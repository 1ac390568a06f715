"""Whole sets of columns, each fitted once and compared with the others on the same held-out rows."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field

import numpy as np

from featsift.arrays import Floats, Ints
from featsift.scoring.paired import Difference, Pairing

# Columns are shown not to help where the loss without them, plus this many standard errors, is higher by less than
# this share of what all of them explain.
ERRORS, MARGIN = 1.0, 0.005
# Nor may it be higher by more than this for each column that goes: one that may be noise, or one that is not.
MARGIN_IN_DOUBT, MARGIN_FOR_A_COLUMN = 0.001, 0.0002
# How many smaller sets are fitted in search of one that is as good: with none of the others, and with half of them.
TRIES = 2


@dataclass(frozen=True)
class Trials:
    fit: Callable[[Ints], Floats]  # from ascending columns to each held-out row's loss
    constant: Floats  # the same with no columns
    pairing: Pairing
    tried: dict[frozenset[int], Floats] = field(default_factory=dict)

    def losses(self, columns: Iterable[int]) -> Floats:
        key = frozenset(map(int, columns))
        if key not in self.tried:
            self.tried[key] = self.fit(np.array(sorted(key))) if key else self.constant
        return self.tried[key]

    def explained(self, columns: Iterable[int]) -> float:
        """How far the loss is below a constant's."""
        return self.pairing.mean(self.constant - self.losses(columns))

    def rise(self, fewer: Iterable[int], more: Iterable[int]) -> Difference:
        return self.pairing.difference(self.losses(fewer) - self.losses(more))

    def shortest_as_good(self, sure: list[int], others: list[int], margin_for_each: float) -> list[int]:
        """The sure columns and the first of the others, without as many of the last as are shown not to help."""
        columns = [*sure, *others]
        too_few, enough = len(sure) - 1, len(columns)
        for attempt in range(TRIES):
            if enough - too_few > 1:
                size = (too_few + enough + 1) // 2 if attempt else len(sure)
                rise, share = self.rise(columns[:size], columns), min(margin_for_each * (len(columns) - size), MARGIN)
                if rise.value + ERRORS * rise.standard_error <= share * max(self.explained(columns), 0.0):
                    enough = size
                else:
                    too_few = size
        return columns[:enough]
