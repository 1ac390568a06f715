"""Scores times cut-offs: a ranking method supplies the scores, and the cut is made here."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, ClassVar, Literal, Self

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import Field, JsonValue, model_validator

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.dataset import Dataset
from featsift.dataset.sets import ColumnSets
from featsift.errors import counted
from featsift.findings import Answer, Finding
from featsift.methods.base import Method
from featsift.methods.fit import LISTED_IN_KEEP, Fit, selection
from featsift.statistics.ties import at_least, best_first, tiers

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
    remarks: Mapping[int, str] = field(default_factory=dict)  # for some columns, more to add to the reason
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)
    chosen: Mapping[str, JsonValue] = field(default_factory=dict)
    warnings: Sequence[Finding] = ()
    adds_up: bool = False  # whether a set scores the sum of its columns, as with shares of gain, or else its best one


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

    def fewest_kept(self, columns: int) -> int:
        by_size_alone = all(value is None for key, value in self._cut_offs().items() if key not in ("k", "fraction"))
        if self.uncut != "ask" or not by_size_alone:
            return 0
        return min(self.k or int((self.fraction or 0) * columns), columns)

    def _fit(self, data: Dataset) -> Fit:
        return self.cut(data, self.evidence(data))

    def cut(self, data: Dataset, evidence: Evidence) -> Fit:
        """Every cut-off applies to sets, and most columns are a set by themselves."""
        sets, ids = data.column_sets, data.set_ids
        eligible = np.ones(len(ids), dtype=bool)
        eligible[list(evidence.ruled_out)] = False
        kept = sets.any(eligible)
        # A column that is ruled out does not speak for its set, unless they all are.
        speaks = eligible | ~kept[ids]
        pool = sets.total if evidence.adds_up else sets.largest
        score = pool(np.where(speaks, evidence.score, 0.0 if evidence.adds_up else np.nan))
        order = best_first(evidence.score) if evidence.order is None else evidence.order
        if evidence.adds_up and sets.has_company.any():
            order = order[np.argsort(tiers(score)[ids[order]], kind="stable")]
        ranks = sets.ranks(order)
        verdicts: dict[int, str] = {}
        for failing, words in reversed(self._tests(data, score, evidence)):
            verdicts |= dict.fromkeys(np.flatnonzero(failing).tolist(), words)
        kept[list(verdicts)] = False
        size, fixed = self.size(data), sets.any(data.must_keep)
        if size is not None:
            rivals = np.flatnonzero(kept & ~fixed)
            kept[rivals[np.argsort(ranks[rivals])][max(size - int(fixed.sum()), 0) :]] = False
        too_many = f", and only {size} {'is' if size == 1 else 'are'} kept"
        of_sets = [
            f"{evidence.label} {value:.4g}"
            + (verdicts.get(number) or f" ranks {rank + 1} of {len(score)}{'' if stays else too_many}")
            for number, (value, rank, stays) in enumerate(zip(score.tolist(), ranks.tolist(), kept, strict=True))
        ]
        for number in np.flatnonzero(sets.sizes > 1).tolist():
            of_sets[number] = f"its set's {'total' if evidence.adds_up else 'best'} {of_sets[number]}"
        reasons = [evidence.ruled_out.get(column) or of_sets[number] for column, number in enumerate(ids.tolist())]
        for column in np.flatnonzero(sets.has_company & eligible).tolist():
            reasons[column] += f"; its own is {evidence.score[column]:.4g}"
        for column, remark in evidence.remarks.items():
            reasons[column] += f"; {remark}"
        extra = {**evidence.extra, **({} if evidence.p_value is None else {"p_value": evidence.p_value})}
        fit = selection(
            data, evidence.score, kept[ids] & eligible, reasons, related=evidence.related, order=order, extra=extra
        )
        short = size_warnings(self.name, data, self.k, int((kept | fixed).sum()))
        return fit.plus(evidence.tables, evidence.chosen, [*evidence.warnings, *short])

    def _tests(self, data: Dataset, score: Floats, evidence: Evidence) -> list[tuple[Mask, str]]:
        """For each cut-off on the sets' scores: which sets fail it, and how their reason ends."""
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

    def _fit(self, data: Dataset) -> Fit:
        fit = super()._fit(data)
        if self.fdr is None or data.rows.groups is None or (fit.scores["kept"].to_numpy() & ~data.must_keep).any():
            return fit
        groups = len(np.unique(data.rows.groups))
        # This is the chance that every group leans the same way, which is about the most that groups can show.
        if 0.5 ** (groups - 1) <= self.fdr / len(data.column_sets):
            return fit
        size = min(10, len(data.column_sets))
        message = (
            f"the rows fall in only {counted(groups, 'group')}, which is too few to vouch for a column at fdr "
            f"{self.fdr:g}."
        )
        changes: dict[str, JsonValue] = {f"steps.{self.name}.fdr": None}
        if self.k is None and self.fraction is None:
            changes[f"steps.{self.name}.k"] = size
        answer = Answer(when="To keep the best columns with no such promise", changes=changes)
        return fit.plus(warnings=[Finding(code="no_discovery", kind="information", message=message, answers=[answer])])

    @property
    def _asked_rate(self) -> str:
        return "fdr"

    def _allows_for_earlier_steps(self, data: Dataset) -> bool:
        """Not where a projection has mixed the chosen columns into new ones."""
        return set(data.columns).issubset(data.chosen_from)

    def guarantee(self, fit: Fit) -> str | None:
        return None if self.fdr is None else f"the false discovery rate of {self.fdr:g}"

    def _tests(self, data: Dataset, score: Floats, evidence: Evidence) -> list[tuple[Mask, str]]:
        others = super()._tests(data, score, evidence)
        if self.fdr is None or evidence.p_value is None:
            return others
        p_value = _simes(data.column_sets, evidence.p_value)
        ordered = np.sort(p_value)
        # A column that an earlier step dropped by the target counts as a test that failed.
        tests = max(len(ordered), len(ColumnSets.of(data.chosen_from, data.sets)))
        passing = ordered[ordered <= self.fdr * np.arange(1, len(ordered) + 1) / tests]
        failing = ~(p_value <= passing.max(initial=-1.0))
        among = f", among the {tests:,} columns that earlier steps chose from" * (tests > len(ordered))
        return [*others, (failing, f" is not significant at a false discovery rate of {self.fdr:g}{among}")]


def _simes(sets: ColumnSets, p_value: Floats) -> Floats:
    """For each set, Simes's p-value for "no column of it is related". A large set gains nothing from its many tries."""
    order = np.lexsort([p_value, sets.ids])
    starts, ids = np.cumsum(sets.sizes) - sets.sizes, sets.ids[order]
    rank_in_set = np.arange(len(order)) - starts[ids] + 1
    return np.fmin.reduceat(p_value[order] * sets.sizes[ids] / rank_in_set, starts)


def asked_size(data: Dataset, k: int | None, fraction: float | None) -> int | None:
    """How many to keep, where a set counts as one."""
    return k if fraction is None else max(1, int(fraction * len(data.column_sets) + 1e-9))


def size_warnings(step: str, data: Dataset, k: int | None, kept: int) -> list[Finding]:
    """Where the count kept is not the `k` that was asked for, say why. In `kept`, a set counts as one."""
    if k is None or kept == k:
        return []
    columns = counted(kept, "column") + (" (a set counts as one)" if data.column_sets.has_company.any() else "")
    if kept > k:
        message = f"k is {k}, but {columns} are {LISTED_IN_KEEP}; all of those stay."
    elif kept == len(data.column_sets):
        message = f"k is {k}, but only {columns} reached this step; all stay."
    else:
        message = f"k is {k}, but the method found cause to keep only {columns}."
    answers = [Answer(when="To ask for that many", changes={f"steps.{step}.k": kept})] if kept else []
    return [Finding(code="k_not_met", kind="information", message=message, answers=answers)]
