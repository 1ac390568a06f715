"""What every search shares: where it stops, which of its subsets it takes, and how it reports.

A search moves candidates. Each of `columns.sets` is one candidate, and so is each column that is in none.
"""

from collections.abc import Callable, Sequence
from typing import Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.dataset import Dataset, require_memory
from featsift.errors import counted
from featsift.findings import Answer, Finding
from featsift.methods.base import EVERY_TARGET, Method
from featsift.methods.fit import LISTED_IN_KEEP, Fit, selection
from featsift.methods.many_levels import with_level_statistics
from featsift.methods.ranking import asked_size, size_warnings
from featsift.methods.wrappers.history import SearchHistory
from featsift.methods.wrappers.scorers import SubsetJudge
from featsift.models.curve import Rule
from featsift.models.estimators import Model, check_model, check_probabilities, check_weights
from featsift.schemas.manifest import TargetRecord
from featsift.scoring.held_out import by_target
from featsift.scoring.metrics import check_metric
from featsift.statistics.ties import at_least, best_first

# With more columns than this, a search that drops them takes a tenth each round, unless told otherwise.
ONE_BY_ONE = 500
CONSTANT = "has one value wherever it has any"


class Wrapper(Method):
    family = "search"
    serves = EVERY_TARGET

    model: Model = Field(
        "linear",
        description="What scores the subsets: `linear`, `forest`, `gbdt`, `knn` or [your own](models.md).",
    )
    metric: str | None = Field(
        None,
        description="The inner score: any metric that `evaluate` takes. By default R squared (for classes, of their "
        "probabilities), the share of deviance explained, or concordance.",
    )
    k: int | None = Field(None, ge=1, description="Stop at k columns.")
    fraction: float | None = Field(None, gt=0, le=1, description="Stop at this share of the columns, rounded down.")
    target_score: float | None = Field(
        None,
        le=1,
        description="Take the smallest subset whose inner score reaches this.",
    )
    rule: Rule = Field(
        "one_se",
        description="With no other stop: the smallest subset within one standard error of the best, or the best.",
    )

    @model_validator(mode="after")
    def _has_one_stop(self) -> Self:
        given = [name for name in ("k", "fraction", "target_score") if getattr(self, name) is not None]
        if len(given) > 1:
            raise ValueError(f"{' and '.join(given)} each say where to stop. Give one.")
        return self

    @property
    def judge(self) -> SubsetJudge:
        return SubsetJudge(self.model, self.metric)

    def check(self, target: TargetRecord | None) -> None:
        super().check(target)
        check_model(self.model, target)
        check_probabilities(self.model, target)

    def check_memory(self, rows: int, encoded_columns: int) -> None:
        if self.model != "linear" or self.metric not in (None, "r2"):
            require_memory(rows, encoded_columns)

    def _fit(self, data: Dataset) -> Fit:
        check_weights(self.model, data.rows.weights)
        if self.metric is not None:
            for rows in by_target(data.rows):
                check_metric(self.metric, rows)
        # Least squares works from the statistics of each column's commonest levels.
        data, findings = with_level_statistics(data) if self.judge.from_statistics(data) else (data, [])
        size, fixed = asked_size(data, self.k, self.fraction), fixed_candidates(data)
        varies = data.column_sets.any(data.layout.total(~data.profile.constant * 1.0) > 0)
        pool = varies | fixed | (size is not None and size >= len(fixed))
        goal = None if size is None else int(np.clip(size, fixed.sum(), pool.sum()))
        return self._search(data, pool, goal).plus(warnings=findings)

    def _search(self, data: Dataset, pool: Mask, goal: int | None) -> Fit:
        """Among the candidates of `pool`, for a subset of `goal` of them, or of any size."""
        raise NotImplementedError

    def _history(self, data: Dataset, start: Mask) -> SearchHistory:
        """A single split shows no spread, so the standard error is that of a mean of squared normal errors."""
        if len(data.folds.splits) != 1 or self.metric not in (None, "r2"):
            return SearchHistory(start)
        return SearchHistory(start, (2 / len(data.folds.indices(data.splits[0])[1])) ** 0.5)

    def _choose(self, history: SearchHistory, goal: int | None) -> tuple[int, list[Finding]]:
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
            best: dict[str, JsonValue] = {f"steps.{self.name}.target_score": None, f"steps.{self.name}.rule": "best"}
            answers = [Answer(when="To ask for the best set", changes=best)]
            return rounds[curve.best], [
                Finding(code="target_not_met", kind="handled", message=message, answers=answers)
            ]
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
        warnings: Sequence[Finding],
    ) -> Fit:
        """Takes an entry for each candidate. They rank by being kept, then by `seniority`, then by score."""
        kept, ids = history.sets[chosen], data.set_ids
        reasons = [
            LISTED_IN_KEEP if is_fixed else explain(candidate) if pool[candidate] else CONSTANT
            for candidate, is_fixed in enumerate(fixed_candidates(data))
        ]
        ranks = np.argsort(best_first(kept * 1.0, pool * 1.0, seniority, score))
        order: Ints = np.argsort(ranks[ids], kind="stable")
        return selection(data, score[ids], kept[ids], [reasons[number] for number in ids], order=order).plus(
            {"path": history.table(data.columns, ids, chosen)},
            warnings=[*warnings, *size_warnings(self.name, data, self.k, int(kept.sum()))],
        )

    def _crowding(self, data: Dataset, pool: Mask) -> list[Finding]:
        """For a search that starts from all columns."""
        width = int(data.layout.sizes[pool[data.set_ids]].sum())
        if not self.judge.from_statistics(data) or width < len(data.rows):
            return []
        message = (
            f"least squares fits {counted(len(data.rows), 'row')} exactly with {counted(width, 'encoded column')}, so "
            "the early rounds can drop good ones. A filter before this step, or `forward` in its place, avoids that."
        )
        answer = Answer(when="To judge the subsets by trees", changes={f"steps.{self.name}.model": "gbdt"})
        return [Finding(code="few_rows", kind="information", message=message, answers=[answer])]


def fixed_candidates(data: Dataset) -> Mask:
    """The candidates that `columns.keep` holds in every subset."""
    return data.column_sets.any(data.must_keep)


def to_drop(size: int, floor: int, step: int | None, one_by_one: int = ONE_BY_ONE) -> int:
    """How many of `size` columns leave in the next round."""
    return min(step or max(min(size // 10, size - one_by_one), 1), size - floor)
