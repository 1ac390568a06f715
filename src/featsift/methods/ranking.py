"""Scores times cut-offs: a ranking method supplies the scores, and the cut is made here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, JsonValue, model_validator

from featsift.dataset.dataset import Dataset
from featsift.errors import counted
from featsift.methods.base import Method
from featsift.methods.fit import LISTED_IN_KEEP, Fit, selection
from featsift.replay.encoding import Floats, Ints, Mask
from featsift.schemas.manifest import RunWarning
from featsift.statistics.ties import at_least, best_first

Uncut = Literal["ask", "mean", "all"]


@dataclass(frozen=True)
class Evidence:
    """One entry per column. A higher score is better."""

    score: Floats
    label: str  # what the score is, to be read before its value: "correlation with the target"
    p_value: Floats | None = None
    order: Ints | None = None  # best first, where that is not simply by score
    ruled_out: Mapping[int, str] = field(default_factory=dict)  # columns that no cut-off can save, and why
    related: Sequence[str | None] | None = None
    extra: Mapping[str, NDArray[Any]] = field(default_factory=dict)  # more columns for the score table
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    chosen: Mapping[str, JsonValue] = field(default_factory=dict)
    warnings: Sequence[RunWarning] = ()


class Ranker(Method):
    # With no cut-off given: ask for one, cut at the mean score, or keep all that the method did not rule out.
    uncut: ClassVar[Uncut] = "ask"

    k: int | None = Field(None, ge=1, description="Keep the best k columns.")
    fraction: float | None = Field(None, gt=0, le=1, description="Keep this share of the columns, rounded down.")
    threshold: float | None = Field(None, description="Keep the columns that score at least this.")

    @model_validator(mode="after")
    def _has_a_cut_off(self) -> Self:
        if self.k is not None and self.fraction is not None:
            raise ValueError("k and fraction both set the number of columns. Give one.")
        if self.uncut == "ask" and all(value is None for value in self._cut_offs().values()):
            raise ValueError(f"{self.method} ranks columns, so say where to cut: give {' or '.join(self._cut_offs())}.")
        return self

    def _cut_offs(self) -> dict[str, float | None]:
        return {"k": self.k, "fraction": self.fraction, "threshold": self.threshold}

    def evidence(self, data: Dataset) -> Evidence:
        raise NotImplementedError

    def size(self, data: Dataset) -> int | None:
        return asked_size(data, self.k, self.fraction)

    def _fit(self, data: Dataset) -> Fit:
        return self.cut(data, self.evidence(data))

    def cut(self, data: Dataset, evidence: Evidence) -> Fit:
        score = evidence.score
        order = best_first(score) if evidence.order is None else evidence.order
        why_not = dict(evidence.ruled_out)
        for failing, words in self._tests(evidence):
            for column in np.flatnonzero(failing).tolist():
                why_not.setdefault(column, f"{evidence.label} {score[column]:.4g}{words}")
        kept = np.ones(len(score), dtype=bool)
        kept[list(why_not)] = False
        size = self.size(data)
        if size is not None:
            rivals = order[(kept & ~data.must_keep)[order]]
            kept[rivals[max(size - int(data.must_keep.sum()), 0) :]] = False
        reasons = [
            why_not.get(column)
            or f"{evidence.label} {score[column]:.4g} ranks {index + 1} of {len(score)}"
            + ("" if kept[column] else f", and only {size} are kept")
            for column, index in enumerate(np.argsort(order).tolist())
        ]
        extra = {**evidence.extra, **({} if evidence.p_value is None else {"p_value": evidence.p_value})}
        fit = selection(data, score, kept, reasons, related=evidence.related, order=order, extra=extra)
        short = size_warnings(data, self.k, int((kept | data.must_keep).sum()))
        return fit.plus(evidence.tables, evidence.chosen, [*evidence.warnings, *short])

    def _tests(self, evidence: Evidence) -> list[tuple[Mask, str]]:
        """For each cut-off on the scores themselves: who fails it, and how their reason ends."""
        score = evidence.score
        if self.threshold is not None:
            return [(~at_least(score, self.threshold), f" is below the threshold {self.threshold:g}")]
        if self.uncut == "mean" and all(value is None for value in self._cut_offs().values()):
            mean = float(np.mean(score))
            return [(~(score > 0), " is not above 0"), (~at_least(score, mean), f" is below the mean, {mean:.4g}")]
        return []


class TestedRanker(Ranker):
    """A ranker whose evidence has p-values."""

    fdr: float | None = Field(
        None, gt=0, lt=1, description="Keep the columns that pass Benjamini-Hochberg at this false discovery rate."
    )

    def _cut_offs(self) -> dict[str, float | None]:
        return {**super()._cut_offs(), "fdr": self.fdr}

    def _tests(self, evidence: Evidence) -> list[tuple[Mask, str]]:
        if self.fdr is None or evidence.p_value is None:
            return super()._tests(evidence)
        ordered = np.sort(evidence.p_value)
        passing = ordered[ordered <= self.fdr * np.arange(1, len(ordered) + 1) / len(ordered)]
        failing = ~(evidence.p_value <= passing.max(initial=-1.0))
        return [*super()._tests(evidence), (failing, f" is not significant at a false discovery rate of {self.fdr:g}")]


def asked_size(data: Dataset, k: int | None, fraction: float | None) -> int | None:
    return k if fraction is None else max(1, int(fraction * len(data.columns) + 1e-9))


def size_warnings(data: Dataset, k: int | None, kept: int) -> list[RunWarning]:
    """Where the count kept is not the `k` that was asked for, say why."""
    if k is None or kept == k:
        return []
    if kept > k:
        message = f"k is {k}, but {counted(kept, 'column')} are {LISTED_IN_KEEP}; all of those stay."
    elif kept == len(data.columns):
        message = f"k is {k}, but only {counted(kept, 'column')} reached this step; all stay."
    else:
        message = f"k is {k}, but the method found cause to keep only {counted(kept, 'column')}."
    return [RunWarning(code="k_not_met", message=message)]
