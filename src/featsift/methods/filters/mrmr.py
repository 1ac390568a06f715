"""Pick one column at a time, each for what it adds to the picks before it."""

from typing import Literal, Self

import numpy as np
from pydantic import Field, JsonValue, model_validator

from featsift.dataset.dataset import Dataset
from featsift.dataset.measures.bins import usual_count
from featsift.errors import quoted
from featsift.execution.progress import working
from featsift.methods.filters.binning import Binning
from featsift.methods.filters.criteria import CorrelationQuotient, Criterion, InformationDifference, JointInformation
from featsift.methods.fit import Fit, with_remarks
from featsift.methods.ranking import Evidence, Ranker
from featsift.statistics.ties import at_least, best_first

# A pick that repeats this share of a column is named in its reason, even if the column was weak anyway.
PLAIN_OVERLAP = 0.5


class _Greedy(Binning, Ranker):
    family = "filter"
    caps_levels = True
    example = {"k": 3}

    def _pick(self, data: Dataset, criterion: Criterion, label: str, chosen: dict[str, JsonValue]) -> Evidence:
        """A pick scores its merit when it was made; any other column, its merit beside all the picks."""
        width, sets = len(data.columns), data.column_sets
        size = min(max(self.size(data) or len(sets), sets.count(data.must_keep)), len(sets))
        score, waiting = np.zeros(width), np.ones(width, dtype=bool)
        picks: list[int] = []
        with working("picking columns", size) as advance:
            for picked in range(size + 1):
                rest = np.flatnonzero(waiting)
                score[rest] = criterion.merit()[rest]
                rest = rest[best_first(data.must_keep[rest] * 1.0, score[rest], criterion.relevance[rest])]
                if picked == size:
                    break
                best = int(rest[0])
                if self.threshold is not None and not (data.must_keep | at_least(score, self.threshold))[best]:
                    break
                # The best column brings its whole set, and later picks must add to all of that.
                for column in rest[sets.ids[rest] == sets.ids[best]].tolist():
                    criterion.pick(column)
                    waiting[column] = False
                    picks.append(column)
                advance(1)
        displaced = np.argsort(best_first(criterion.relevance)) < len(picks)
        redundant = waiting & (criterion.overlap >= np.where(displaced, 0.01, PLAIN_OVERLAP))
        return Evidence(
            score,
            label,
            order=np.concatenate([np.array(picks, dtype=np.intp), rest]),
            related=[
                data.columns[one] if named else None for one, named in zip(criterion.closest, redundant, strict=True)
            ],
            extra={"relevance": criterion.relevance, "overlap": np.where(waiting, criterion.overlap, np.nan)},
            chosen=chosen,
        )

    def _fit(self, data: Dataset) -> Fit:
        fit = super()._fit(data)
        causes = fit.scores.select("related", "overlap").iter_rows()
        return with_remarks(
            fit, [None if name is None else f"{quoted(name)} repeats {share:.0%} of it" for name, share in causes]
        )


class Mrmr(_Greedy):
    """Minimum redundancy, maximum relevance: picks the columns that say much about the target and little of each other.

    The merit is F x (1 - largest r squared) / (1 + 10 x mean |r|), with r taken against each pick so far.
    """

    method: Literal["mrmr"] = "mrmr"
    measure: Literal["correlation", "mutual_info"] = Field(
        "correlation",
        description="`mutual_info` sees curves: information on the target, less the mean shared with a pick, in nats.",
    )

    @model_validator(mode="after")
    def _bins_are_used(self) -> Self:
        if self.bins is not None and self.measure == "correlation":
            raise ValueError("bins has no effect on correlations. Add `measure: mutual_info`, or leave it out.")
        return self

    def evidence(self, data: Dataset) -> Evidence:
        label = "relevance after redundancy"
        if self.measure == "correlation":
            return self._pick(data, CorrelationQuotient(data), label, {"sample": None})
        bins = self.bins or usual_count(data, ways=2)
        return self._pick(data, InformationDifference(data, bins, self.sample), label, {"bins": bins})


class Jmi(_Greedy):
    """Joint mutual information: picks the column that adds most information, in nats, to each pick on average.

    It finds a column that matters only beside another, once that other is picked. Chance is taken off.
    """

    method: Literal["jmi"] = "jmi"

    def evidence(self, data: Dataset) -> Evidence:
        bins = self.bins or usual_count(data, ways=3)
        return self._pick(data, JointInformation(data, bins, self.sample), "added information", {"bins": bins})
