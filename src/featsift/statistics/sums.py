"""The plainest summary: an array that adds up over the batches."""

from dataclasses import dataclass

from featsift.arrays import Floats


@dataclass(frozen=True)
class Sums:
    values: Floats

    def merge(self, other: "Sums") -> "Sums":
        return Sums(self.values + other.values)
