"""Cross-validated errors along a path of models, and the one-standard-error rule that picks one of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from featsift.arrays import Floats
from featsift.findings import Finding
from featsift.statistics.ties import ROUNDING

Rule = Literal["one_se", "best"]


@dataclass(frozen=True)
class Curve:
    """Held-out errors, folds by candidates. The candidates run from the simplest model to the richest."""

    errors: Floats
    # Whether to compare a candidate with the best fold by fold. What makes a fold hard for both then cancels out.
    paired: bool = False
    # A few folds can agree by luck. Where the rows' own errors give a standard error too, the larger one is taken.
    least_standard_error: Floats | float = 0.0

    @property
    def mean(self) -> Floats:
        return np.asarray(self.errors.mean(axis=0))

    @property
    def standard_error(self) -> Floats:
        return np.asarray(np.maximum(_standard_error(self.errors), self.least_standard_error))

    @property
    def standard_error_of_difference(self) -> Floats:
        """Of each candidate's difference from the best."""
        return _standard_error(self.errors - self.errors[:, [self.best]])

    @property
    def best(self) -> int:
        return self._first_within(float(np.min(self.mean)))

    @property
    def margin(self) -> Floats:
        """For each candidate, how much worse than the best it may be under the one-standard-error rule."""
        if self.paired:
            return self.standard_error_of_difference
        return np.full(self.errors.shape[1], self.standard_error[self.best])

    def choose(self, rule: Rule, keeps_a_column: Callable[[int], bool]) -> tuple[int, list[Finding]]:
        """The index of the candidate that the rule takes. Where that keeps no column, the best is taken instead."""
        index = self._first_within(self.mean[self.best] + self.margin * (rule == "one_se"))
        if index == self.best or keeps_a_column(index):
            return index, []
        message = (
            "the one-standard-error rule would keep no column, so the best-scoring model was taken; "
            "the evidence for these columns is weak."
        )
        return self.best, [Finding(code="weak_signal", kind="information", message=message)]

    def _first_within(self, limit: Floats | float) -> int:
        return int(np.argmax(self.mean <= limit + ROUNDING * np.abs(self.mean).max()))

    def table(self, chosen: int, **candidates: Floats) -> pl.DataFrame:
        reached = np.arange(self.errors.shape[1])
        return pl.DataFrame(
            {name: values[reached] for name, values in candidates.items()}
            | {"error": self.mean, "standard_error": self.standard_error, "chosen": reached == chosen}
        )


def _standard_error(errors: Floats) -> Floats:
    """A single split shows no spread, and gives 0."""
    return np.asarray(errors.std(axis=0, ddof=min(len(errors) - 1, 1)) / np.sqrt(len(errors)))
