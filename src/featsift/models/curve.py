"""Cross-validated errors along a path of models, and the one-standard-error rule that picks one of them."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Literal

import numpy as np
import polars as pl

from featsift.replay.encoding import Floats
from featsift.schemas.manifest import RunWarning
from featsift.statistics.ties import ROUNDING

Rule = Literal["one_se", "best"]


@dataclass(frozen=True)
class Curve:
    """Held-out errors, folds by candidates. The candidates run from the simplest model to the richest."""

    errors: Floats

    @property
    def mean(self) -> Floats:
        return np.asarray(self.errors.mean(axis=0))

    @property
    def standard_error(self) -> Floats:
        return np.asarray(self.errors.std(axis=0, ddof=1) / np.sqrt(len(self.errors)))

    @property
    def best(self) -> int:
        return self._first_within(float(np.min(self.mean)))

    def choose(self, rule: Rule, keeps_a_column: Callable[[int], bool]) -> tuple[int, list[RunWarning]]:
        """The index of the candidate that the rule takes. Where that keeps no column, the best is taken instead."""
        margin = self.standard_error[self.best] if rule == "one_se" else 0.0
        index = self._first_within(float(self.mean[self.best] + margin))
        if index == self.best or keeps_a_column(index):
            return index, []
        message = (
            "the one-standard-error rule would keep no column, so the best-scoring model was taken; "
            "the evidence for these columns is weak."
        )
        return self.best, [RunWarning(code="weak_signal", message=message)]

    def _first_within(self, limit: float) -> int:
        return int(np.argmax(self.mean <= limit + ROUNDING * np.abs(self.mean).max()))

    def table(self, chosen: int, **candidates: Floats) -> pl.DataFrame:
        reached = np.arange(self.errors.shape[1])
        return pl.DataFrame(
            {name: values[reached] for name, values in candidates.items()}
            | {"error": self.mean, "standard_error": self.standard_error, "chosen": reached == chosen}
        )
