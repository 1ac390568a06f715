"""What every search shares: where it stops, which of its sets it takes, and how it reports."""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from pydantic import Field, model_validator

from featsift.dataset.dataset import Dataset
from featsift.errors import counted
from featsift.methods.base import Method
from featsift.methods.fit import LISTED_IN_KEEP, Fit, selection
from featsift.methods.ranking import asked_size, size_warnings
from featsift.methods.wrappers.history import SearchHistory
from featsift.models.curve import Rule
from featsift.models.estimators import ModelName, check_weights
from featsift.replay.encoding import Floats, Ints, Mask
from featsift.schemas.manifest import RunWarning
from featsift.statistics.ties import at_least, best_first

# With more columns than this, a search that drops them takes a tenth each round, unless told otherwise.
ONE_BY_ONE = 500
CONSTANT = "has one value wherever it has any"


class Wrapper(Method):
    family = "search"

    model: ModelName = Field(
        "linear", description="What scores the sets. `linear` is least squares, on class indicators for classes."
    )
    k: int | None = Field(None, ge=1, description="Stop at k columns.")
    fraction: float | None = Field(None, gt=0, le=1, description="Stop at this share of the columns, rounded down.")
    target_score: float | None = Field(
        None, le=1, description="Take the smallest set whose inner score, a cross-validated R squared, reaches this."
    )
    rule: Rule = Field(
        "one_se", description="With no other stop: the smallest set within one standard error of the best, or the best."
    )

    @model_validator(mode="after")
    def _has_one_stop(self) -> Self:
        given = [name for name in ("k", "fraction", "target_score") if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} each say where to stop. Give one.")
        return self

    def _fit(self, data: Dataset) -> Fit:
        check_weights(self.model, data.rows.weights)
        size = asked_size(data, self.k, self.fraction)
        varies = data.layout.total(~data.profile.constant * 1.0) > 0
        pool = varies | data.must_keep | (size is not None and size >= len(data.columns))
        goal = None if size is None else int(np.clip(size, data.must_keep.sum(), pool.sum()))
        return self._search(data, pool, goal)

    def _search(self, data: Dataset, pool: Mask, goal: int | None) -> Fit:
        """Among the columns of `pool`, for a set of `goal` columns, or of any size."""
        raise NotImplementedError

    def _choose(self, history: SearchHistory, goal: int | None) -> tuple[int, list[RunWarning]]:
        """The round whose set is taken."""
        if goal is not None:
            return history.leaders[goal], []
        rounds, curve = history.curve()
        if self.target_score is not None:
            reached = np.flatnonzero(at_least(1 - curve.mean, self.target_score))
            if reached.size:
                return rounds[reached[0]], []
            message = (
                f"no set reached target_score {self.target_score:g}, so the best was taken; "
                f"its inner score is {1 - curve.mean[curve.best]:.4g}."
            )
            return rounds[curve.best], [RunWarning(code="target_not_met", message=message)]
        index, warnings = curve.choose(self.rule, lambda at: bool(history.sets[rounds[at]].any()))
        return rounds[index], warnings

    def _report(
        self,
        data: Dataset,
        pool: Mask,
        history: SearchHistory,
        chosen: int,
        score: Floats,
        seniority: Floats,
        explain: Callable[[int], str],
        warnings: Sequence[RunWarning],
    ) -> Fit:
        """Columns rank by being kept, then by `seniority`, then by score."""
        kept = history.sets[chosen]
        reasons = [
            LISTED_IN_KEEP if data.must_keep[column] else explain(column) if pool[column] else CONSTANT
            for column in range(len(pool))
        ]
        order: Ints = best_first(kept * 1.0, pool * 1.0, seniority, score)
        return selection(data, score, kept, reasons, order=order).plus(
            {"path": history.table(data.columns, chosen)},
            warnings=[*warnings, *size_warnings(data, self.k, int(kept.sum()))],
        )


def to_drop(size: int, floor: int, step: int | None, one_by_one: int = ONE_BY_ONE) -> int:
    """How many of `size` columns leave in the next round."""
    return min(step or max(min(size // 10, size - one_by_one), 1), size - floor)


def crowding(data: Dataset, model: ModelName, pool: Mask) -> list[RunWarning]:
    """For a search that starts from all columns."""
    width = int(data.layout.sizes[pool].sum())
    if model != "linear" or width < len(data.rows):
        return []
    message = (
        f"least squares fits {counted(len(data.rows), 'row')} exactly with {counted(width, 'encoded column')}, so "
        "the early rounds can drop good ones. Put a filter first, or use `forward` or another model."
    )
    return [RunWarning(code="few_rows", message=message)]
