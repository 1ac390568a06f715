"""What fitting a method gives: one operation, and a table with a score and a reason for every column."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field, replace
from itertools import compress
from typing import Any

import numpy as np
import polars as pl
from numpy.typing import NDArray
from pydantic import JsonValue

from featsift.arrays import Floats, Ints, Mask
from featsift.dataset.dataset import Dataset
from featsift.errors import quoted
from featsift.findings import Finding
from featsift.replay.ops import Op, Select
from featsift.statistics.ties import best_first

LISTED_IN_KEEP = "listed in columns.keep"


@dataclass(frozen=True)
class Fit:
    op: Op
    scores: pl.DataFrame  # a row for each column seen, in the dataset's order
    tables: Mapping[str, pl.DataFrame] = field(default_factory=dict)  # further artifacts, by name
    chosen: Mapping[str, JsonValue] = field(default_factory=dict)  # parameters that were left out, as resolved
    warnings: Sequence[Finding] = ()

    def plus(
        self,
        tables: Mapping[str, pl.DataFrame] | None = None,
        chosen: Mapping[str, JsonValue] | None = None,
        warnings: Sequence[Finding] = (),
    ) -> "Fit":
        return replace(
            self,
            tables={**self.tables, **(tables or {})},
            chosen={**self.chosen, **(chosen or {})},
            warnings=[*self.warnings, *warnings],
        )


def selection(
    data: Dataset,
    score: Floats,
    kept: Mask,
    reasons: Sequence[str],
    *,
    related: Sequence[str | None] | None = None,
    order: Ints | None = None,
    extra: Mapping[str, NDArray[Any]] | None = None,
) -> Fit:
    """The fit of a selecting method, from one entry per column.

    `columns.keep` and `columns.sets` are honoured here, for all methods: a set stays whole if any column of it is kept.
    `order` lists the columns best first, where that is not simply by score.
    """
    sets, reasons = data.column_sets, list(reasons)
    stays = sets.whole(kept) | data.must_keep
    for column in np.flatnonzero(sets.has_company | (stays & ~kept)).tolist():
        if data.must_keep[column] and not kept[column]:
            reasons[column] = f"{LISTED_IN_KEEP}; otherwise: {reasons[column]}"
            continue
        verdict = f"{'kept' if stays[column] else 'dropped'} with its set {quoted(data.sets[data.columns[column]])}"
        overruled = stays[column] and not kept[column]
        reasons[column] = f"{verdict}; by itself: {reasons[column]}" if overruled else f"{reasons[column]}; {verdict}"
    rank = np.argsort(sets.together(best_first(score) if order is None else order)) + 1
    scores = pl.DataFrame(
        {
            "feature": pl.Series(data.columns, dtype=pl.String),
            "kept": stays,
            "score": pl.Series(score, dtype=pl.Float64),
            "rank": rank,
            "reason": pl.Series(reasons, dtype=pl.String),
            "related": pl.Series(related or [None] * len(kept), dtype=pl.String),
            **(extra or {}),
        }
    )
    return Fit(Select(columns=list(compress(data.columns, stays.tolist()))), scores)


def with_remarks(fit: Fit, remarks: Sequence[str | None]) -> Fit:
    """One remark, or None, for each column."""
    reasons = [f"{why}; {more}" if more else why for why, more in zip(fit.scores["reason"], remarks, strict=True)]
    return replace(fit, scores=fit.scores.with_columns(reason=pl.Series(reasons, dtype=pl.String)))
